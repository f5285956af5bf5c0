"""`refine=True`: extra evidence that is fitted to the rows together. See docs/refinement.md."""

from bayesic.model.refine.fitting import refine
from bayesic.model.refine.refinement import Refinement

__all__ = ["Refinement", "refine"]
