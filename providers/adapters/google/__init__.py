from providers.adapters.google.adapter import Google

__all__ = ["Google"]
