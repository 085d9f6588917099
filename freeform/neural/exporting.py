"""From PyTorch to an ONNX file that carries its own card."""

import json
import logging
import warnings
from typing import Any

import onnx
import torch
from torch import Tensor, nn

from freeform.imaging.standard import SIDE
from freeform.neural.descent import Scaling
from freeform.neural.designs import Design
from freeform.neural.layers import Layers
from freeform.neural.network import CARD_KEY


class _InArcsec(nn.Module):  # type: ignore[misc]
    def __init__(self, layers: Layers, scaling: Scaling) -> None:
        super().__init__()
        self.layers = layers
        for name, values in scaling._asdict().items():
            self.register_buffer(f"target_{name}", torch.from_numpy(values))

    def forward(self, stamps: Tensor, scales: Tensor) -> tuple[Tensor, ...]:
        logits, log_shares, means, roots = self.layers(stamps, scales)
        means = means * self.target_scatters + self.target_means
        return logits.softmax(-1), log_shares.exp(), means, roots / self.target_scatters


def exported(layers: Layers, scaling: Scaling, design: Design) -> Any:
    whole = _InArcsec(layers.to("cpu", memory_format=torch.contiguous_format), scaling).eval()
    inputs = torch.zeros(3, design.bands, SIDE, SIDE), torch.ones(3)
    # The exporter talks of packages and versions that do not concern this network.
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        model = torch.onnx.export(
            whole,
            inputs,
            input_names=["stamps", "scales"],
            output_names=["chances", "shares", "means", "roots"],
            dynamic_shapes=[{0: torch.export.Dim.DYNAMIC}] * 2,
            verbose=False,
        ).model_proto
    graph = model.graph
    # These hold stack traces, with the paths of the machine that trained it.
    for part in (
        graph,
        *graph.node,
        *graph.input,
        *graph.output,
        *graph.value_info,
        *graph.initializer,
    ):
        part.ClearField("metadata_props")
    return model


def with_card(model: Any, card: dict[str, Any]) -> bytes:
    onnx.helper.set_model_props(model, {CARD_KEY: json.dumps(card)})
    return bytes(model.SerializeToString())
