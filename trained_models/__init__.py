"""The shipped ONNX models and their cards."""

# Models that an earlier release shipped: each one's SHA-256, and the last commit that holds it.
RETIRED = {
    "field-v1": ("12a1c325148af7f3cbd119e929ac2595947a6004169141b34d9d7b5a89ec0267", "483c75b"),
}


def retired(name: str) -> str:
    return f"{name}, which is trained_models/{name}.onnx at commit {RETIRED[name][1]}"
