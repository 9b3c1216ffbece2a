package fake

import "github.com/logbook/logbook/store"

// DB lets a fixture check the integrity of the cluster's store.
func (c *Cluster) DB() *store.DB {
	return c.server.DB()
}
