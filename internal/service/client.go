package service

import (
	"net/netip"
	"strings"

	"github.com/truenas-facade/truenas-facade/internal/authn"
)

// Client is the sender of a request.
type Client struct {
	*authn.Client
	Address string // an IP address
}

// ShareID identifies the client in the limits: by its credential, or else by its address. An IPv6
// address counts as its /64, because one host can use every address of that prefix.
func (c Client) ShareID() string {
	if c.ShareKey != "" {
		return c.ShareKey
	}
	if !strings.Contains(c.Address, ":") {
		return c.Address
	}
	address, _ := netip.ParseAddr(c.Address) // all invalid addresses get one share
	if address.Is4In6() {
		return address.Unmap().String()
	}
	return netip.PrefixFrom(address, 64).Masked().String()
}
