import torch

from sim_bridge.learning.algorithms.gradient.soap import Soap


def test_it_descends_a_slanted_valley_that_holds_adam_up():
    torch.manual_seed(0)
    turn = torch.linalg.qr(torch.randn(8, 8)).Q
    inputs, wanted = turn @ torch.logspace(-2, 0, 8).diag() @ turn.T, torch.randn(4, 8)

    def error_after(make_step):
        weight = torch.zeros(4, 8, requires_grad=True)
        step = make_step(weight)
        for left in range(150, 0, -1):
            weight.grad = None
            ((weight - wanted) @ inputs).square().sum().backward()
            step(0.1 * left / 150)
        return (weight - wanted).norm()

    def adam(weight):
        optimizer = torch.optim.Adam([weight], betas=(0.8, 0.95))
        return lambda rate: (optimizer.param_groups[0].update(lr=rate), optimizer.step())

    assert error_after(lambda weight: Soap([weight]).step) < error_after(adam) / 3


def test_a_parameter_without_a_slope_stays():
    unused, flat = (torch.ones(3, 2, requires_grad=True) for _ in range(2))
    flat.grad = torch.zeros(3, 2)
    Soap([unused, flat]).step(1.0)
    assert (unused == 1).all() and (flat == 1).all()
