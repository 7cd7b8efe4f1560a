"""The only code that touches torch's private interfaces."""

from shapewise.checker.torch_internals.version import require_supported_torch, unsupported

require_supported_torch()
try:
    from shapewise.checker.torch_internals.fakes import (
        DISPATCHING_MODULES,
        TRACING_MODULES,
        Fakes,
        constant_of,
        is_fake,
        is_from_torch,
        is_wrapped,
        mark_storage,
        storage_of,
        unknown_size,
        unwatched,
        without_guards,
    )
    from shapewise.checker.torch_internals.modules import (
        around_every_module,
        own_tensors,
        replace_tensor,
    )
    from shapewise.checker.torch_internals.sizes import (
        Question,
        SizeEnv,
        example_of,
        expression_of,
        identity_of,
        is_about_data,
        without_common_factors,
    )
except (ImportError, AttributeError) as error:
    raise unsupported(str(error)) from error

__all__ = [
    "DISPATCHING_MODULES",
    "TRACING_MODULES",
    "Fakes",
    "Question",
    "SizeEnv",
    "around_every_module",
    "constant_of",
    "example_of",
    "expression_of",
    "identity_of",
    "is_about_data",
    "is_fake",
    "is_from_torch",
    "is_wrapped",
    "mark_storage",
    "own_tensors",
    "replace_tensor",
    "require_supported_torch",
    "storage_of",
    "unknown_size",
    "unsupported",
    "unwatched",
    "without_common_factors",
    "without_guards",
]
