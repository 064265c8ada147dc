"""The training step of each recipe in PyTorch, on its default device. Batches are made beforehand."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

Step = tuple[list[nn.Module], Callable[[], Tensor]]


def build_mlp(*widths: int) -> nn.Sequential:
    layers = [
        layer
        for a, b in zip(widths, widths[1:], strict=False)
        for layer in (nn.Linear(a, b), nn.ReLU(inplace=True))
    ]
    return nn.Sequential(*layers[:-1])


def compute_repulsion(rows: Tensor, epsilon: float) -> Tensor:
    return -(torch.pdist(rows, p=1) + epsilon).log().mean()


def build_sample_wise(inputs: int, alpha: float) -> Step:
    network, patches = build_mlp(inputs, 100, 64), torch.rand(500, inputs)

    def compute_loss() -> Tensor:
        outputs = network(patches).sigmoid()
        return compute_repulsion(outputs, 1e-38) + alpha * outputs.sum(1).mean()

    return [network], compute_loss


def build_node_wise(batch: int) -> Step:
    """The 96 MLPs as one wide product and one batched product, which is far faster than a loop."""
    first, second, patches = nn.Linear(75, 96 * 48), nn.Linear(48, 96), torch.rand(batch, 75)

    def compute_loss() -> Tensor:
        hidden = (
            torch.addmm(first.bias[:, None], first.weight, patches.T).relu_().view(96, 48, batch)
        )
        outputs = torch.baddbmm(second.bias[:, None, None], second.weight[:, None], hidden)[
            :, 0
        ].sigmoid()
        return compute_repulsion(outputs, 1e-38) + 0.0625 * outputs.sum(0).mean()

    return [first, second], compute_loss


def build_neighbours() -> Step:
    count, encoder, helper = 128, build_mlp(75, 128, 96), build_mlp(96, 256, 75)
    pixels, whitening = torch.randint(256, (9 * count, 75)).float(), torch.randn(75, 75) / 2000
    own = torch.zeros(count, 9 * count).fill_diagonal_(-1e9)

    def compute_loss() -> Tensor:
        outputs = encoder(pixels @ whitening).sigmoid()
        anchors, squares, sums = outputs[:count], pixels.square().sum(1), outputs.sum(1)
        squared = torch.addmm(
            squares[:count, None] + squares + 25, pixels[:count], pixels.T, alpha=-2
        )
        hamming = torch.addmm(sums[:count, None] + sums + 3, anchors, outputs.T, alpha=-2)
        near = nn.functional.cross_entropy(
            own - 11 * hamming.log(), (own - 6 * squared.log()).softmax(1)
        )
        signs = 2 * anchors - 1
        error = (
            (helper(signs + (signs.sign() - signs).detach()) - pixels[:count] / 64).square().mean(1)
        )
        return (
            near
            + 3 * compute_repulsion(anchors, 0.01)
            + 2 * (error + 1e-3).log().mean()
            + (anchors * (1 - anchors)).mean()
        )

    return [encoder, helper], compute_loss


def build_decoder(batch: int, *widths: int) -> Step:
    network, codes, patches = (
        build_mlp(*widths),
        torch.randn(batch, widths[0]).sign(),
        torch.rand(batch, widths[-1]),
    )
    return [network], lambda: nn.functional.mse_loss(network(codes), patches)


def build_keypoints() -> Step:
    count, branch = 1536, build_mlp(256, 128, 48)
    pixels, whitening = torch.randint(256, (4 * count, 256)).float(), torch.randn(256, 256) / 2000
    partners = torch.arange(count)

    def compute_loss() -> Tensor:
        signs = 2 * branch(pixels @ whitening).sigmoid().view(-1, 96) - 1
        logits = 0.225 * signs[:count] @ signs[count:].T
        return nn.functional.cross_entropy(logits, partners) + (1 - signs.square().mean())

    return [branch], compute_loss


def build_steps() -> dict[str, list[Step]]:
    """For each recipe, the step of its encoder, and that of its decoder where it is compared."""
    return {
        "search": [build_neighbours(), build_decoder(1024, 96, 256, 256, 75)],
        "keypoints": [build_keypoints()],
        "paper": [build_node_wise(100)],
        "paper-color": [build_node_wise(500)],
        "paper-gray": [build_sample_wise(16, 0.05)],
        "paper-decoder": [build_sample_wise(48, 0.03), build_decoder(128, 64, 100, 48)],
    }


def bind_optimiser(step: Step, capturable: bool = False) -> Callable[[], None]:
    """A function that takes one step with the fused AdamW."""
    modules, compute_loss = step
    parameters = nn.ModuleList(modules).parameters()
    optimiser = torch.optim.AdamW(parameters, 2e-4, fused=True, capturable=capturable)

    def take_step() -> None:
        optimiser.zero_grad()
        compute_loss().backward()
        optimiser.step()

    return take_step
