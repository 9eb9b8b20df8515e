package truenas

// IsOutage reports whether the NAS is down or overloaded, as opposed to a fault of the facade's settings.
func (e *Error) IsOutage() bool {
	return e.Kind == Timeout || e.Kind == Busy || e.isServerError || e.Kind == Unreachable && e.retry == retryAfterReset
}
