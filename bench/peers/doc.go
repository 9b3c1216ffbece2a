// Package peers measures Logbook beside what it replaces.
package peers
