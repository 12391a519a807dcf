"""The shipped ONNX models and their cards."""

# Models that an earlier release shipped, by SHA-256, so that a log can say which one it needs.
RETIRED = {
    "12a1c325148af7f3cbd119e929ac2595947a6004169141b34d9d7b5a89ec0267": (
        "field-v1, which is trained_models/field-v1.onnx at commit 483c75b"
    ),
}
