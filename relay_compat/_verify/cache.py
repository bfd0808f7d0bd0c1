from relay_compat._release_cache import ensure

__all__ = ["ensure"]
