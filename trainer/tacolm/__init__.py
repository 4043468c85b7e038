"""TacoLM (Zhou, Ning, Khashabi and Roth, 2020), retrained on open text and distilled for a device.

    text ── mine ──▶ tuples ─┬─ teach ──▶ teacher ── distil ──▶ student.onnx
                     tables ─┘

The device shares `labels`, `names`, `wordpieces` and `manifest`, so those never import torch.
"""
