"""An HTTP proxy that reports the steps of a server which no hook reaches."""
