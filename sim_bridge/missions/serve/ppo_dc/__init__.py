"""The model and the baselines of the PPO-DC paper (Wang et al., 2025). See docs/ppo-dc.md."""
