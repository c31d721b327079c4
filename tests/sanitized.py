"""Puts the build of the core that CTOK_NATIVE names, if any, in place of the installed one."""

import os
import sys
from importlib.util import module_from_spec, spec_from_file_location

if path := os.environ.get("CTOK_NATIVE"):
    assert "complex_tokenization" not in sys.modules
    spec = spec_from_file_location("complex_tokenization.base._native", path)
    sys.modules[spec.name] = module_from_spec(spec)
    spec.loader.exec_module(sys.modules[spec.name])
