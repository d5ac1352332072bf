"""The name, logo and host name under which an account meets the service."""
