// Package admin lets the logbook command work on a database that is in use.
//
// The program that has the database open makes one call:
//
//	err := admin.Serve(db)
//
// The DB then answers on the unix socket "admin.sock" in its directory, until it is
// closed. Only the user that runs the program, and root, can connect; on Windows,
// whoever the directory's permissions let in. A client can read everything that is
// stored, back it up, compact it and shrink it. It cannot change an object.
//
// [Dial] is the other end, which the command uses. The program sends stored bytes,
// a page at a time, and the client decodes and selects. So a read costs the program
// little, and between two pages it holds nothing for the client.
//
// At most 16 requests are answered at once, and the others wait. Only a backup holds
// anything up: no history is freed while it is sent. A client is dropped once it has
// fallen ten seconds behind a pace of 2 MiB a second. If history nears the size limit
// meanwhile, so that writes would wait, the program waits for it ten seconds more in all.
package admin
