import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from stable_baselines3 import PPO

from sim_bridge.evaluation import evaluate
from sim_bridge.gym import PRESETS, Flat, FlatVector
from sim_bridge.gym.sb3 import Sb3Vector
from sim_bridge.missions.serve.simple_form import SimpleForm
from sim_bridge.policies import load_policy
from sim_bridge.scenario import load_scenario
from uav_agent.errors import InputError

SHORT = ["duration_s=0.3"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", PRESETS)
def test_check_env_and_rendering(name):
    check_env(gymnasium.make(name).unwrapped)
    env = gymnasium.make(name, render_mode="rgb_array")
    env.reset(seed=0)
    before = env.render()
    env.step(env.action_space.sample())
    assert before.shape == (480, 480, 3) and (before != env.render()).any()


@pytest.mark.parametrize("name", PRESETS)
def test_stable_baselines_trains_unchanged(name):
    single = Flat(gymnasium.make(name, overrides=SHORT))
    for env in (single, Sb3Vector(gymnasium.make_vec(name, 2, overrides=SHORT))):
        model = PPO("MlpPolicy", env, n_steps=8, batch_size=8, n_epochs=1, seed=0)
        before = model.policy.parameters_to_vector()
        assert (model.learn(8).policy.parameters_to_vector() != before).any()


@pytest.mark.parametrize("name", ["uavmec/Field-v0", "uavmec/PpoDc-v0"])
def test_an_episode_is_that_of_evaluate(name):
    scenario = load_scenario(PRESETS[name], ["duration_s=5"])
    policy, env = (
        SimpleForm(scenario, load_policy("centroid", scenario).policy),
        gymnasium.make(name, overrides=["duration_s=5"]),
    )
    seen, _ = env.reset(seed=3, options={"episode": 1})
    memory, rewards, truncated = np.zeros((1, 8, 1), np.float32), [], False
    while not truncated:
        velocity, scores, memory = policy(seen["uav"][None], seen["users"][None], memory)
        action = {
            "velocity": velocity[0] / scenario.airframe.max_speed_m_s,
            "user": scores.argmax(),
        }
        seen, reward, _, truncated, info = env.step(action)
        rewards.append(reward)
    cost = evaluate(scenario, {"": policy}, 3, 2)[""]["cost"].samples[1]
    assert len(rewards) == 50 and info["cost"] == pytest.approx(cost, 1e-4)
    assert -sum(rewards) == pytest.approx(cost * (5 if "Field" in name else 1), 1e-4)
    assert (
        env.reset(seed=3)[0]["users"] != env.reset(seed=3, options={"episode": 0})[0]["users"]
    ).any()


@pytest.mark.parametrize("name", PRESETS)
def test_a_batch_agrees_with_one_and_restarts_on_the_next_step(name):
    batch = FlatVector(gymnasium.make_vec(name, 3, overrides=SHORT))
    one = Flat(gymnasium.make(name, overrides=SHORT))
    batch.reset(seed=1, options={"episode": 0})
    one.reset(seed=1, options={"episode": 2})
    for _ in range(3 if PRESETS[name] in ("field", "town", "ppo-dc") else 1):
        actions = batch.action_space.sample()
        seen, reward, terminated, truncated, info = batch.step(actions)
        alone = one.step(actions[2])
        assert seen in batch.observation_space and seen[2] == pytest.approx(alone[0], abs=1e-5)
        assert reward[2] == pytest.approx(alone[1], 1e-4)
    assert (terminated | truncated).all()
    assert info["delay_s"][2] == pytest.approx(alone[4]["delay_s"], 1e-4)
    fresh, reward, terminated, truncated, info = batch.step(actions)
    assert not (reward.any() or terminated.any() or truncated.any() or info)
    assert (fresh != seen).any()


def test_a_stop_rule_ends_each_episode_in_its_own_slot():
    env = Sb3Vector(
        gymnasium.make_vec("uavmec/PpoDc-v0", 8, overrides=["objective.stop_total_mbit=2"])
    )
    env.seed(0)
    env.reset()
    endings = [
        (slot, info)
        for slot in range(60)
        for info in env.step(np.zeros((8, 10), np.float32))[3]
        if info
    ]
    assert len(endings) >= 16 and len({slot for slot, _ in endings}) > 4
    for _, info in endings:
        assert 1.999 <= info["processed_mbit"] < 2.2 and not info["TimeLimit.truncated"]


@pytest.mark.parametrize(
    ("velocity", "user"), [((np.nan, 0), 0), ((0, 0), 8), ((0, 0), -1), ((0, 0), 0.5)]
)
def test_a_bad_action_is_refused(velocity, user):
    env = gymnasium.make("uavmec/Field-v0").unwrapped
    env.reset()
    with pytest.raises(ValueError, match="an action"):
        env.step({"velocity": velocity, "user": user})


def test_bad_settings_are_refused():
    with pytest.raises(InputError, match=r"users\.count"):
        gymnasium.make("uavmec/Field-v0", overrides=["users.cuont=3"])
    with pytest.raises(InputError, match="num_envs"):
        gymnasium.make_vec("uavmec/Field-v0", 0)


def test_relay_layouts_never_repeat_and_follow_the_last_seed():
    env = gymnasium.make("uavmec/Relay-v0")

    def layouts(seed, count):
        seen = [env.reset(seed=seed), *(env.reset() for _ in range(count))]
        return [observation["users"].tobytes() for observation, _ in seen]

    first, other = layouts(1, 150), layouts(2, 150)
    assert len({*first, *other}) == 302
    assert layouts(1, 150) == first
