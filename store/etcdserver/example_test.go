package etcdserver_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/etcdserver"
)

func ExampleServe() {
	db, err := store.OpenMemory()
	if err != nil {
		log.Fatal(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	ctx, stop := context.WithCancel(context.Background())
	served := make(chan error)
	go func() { served <- etcdserver.Serve(ctx, db, listener, etcdserver.Config{}) }()

	// This is the address for kube-apiserver's --etcd-servers.
	client, err := clientv3.NewFromURL("http://" + listener.Addr().String())
	if err != nil {
		log.Fatal(err)
	}
	put, err := client.Put(ctx, "greeting", "hello")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("stored at revision", put.Header.Revision)

	_ = client.Close()
	stop()
	if err := errors.Join(<-served, db.Close()); err != nil {
		log.Fatal(err)
	}
	// Output: stored at revision 2
}
