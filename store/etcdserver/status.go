package etcdserver

import (
	"context"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
)

// protocolVersion is the release of etcd whose answers these are. kube-apiserver
// asks for progress, and so lists from its cache, only of 3.5.13 and later.
const protocolVersion = "3.7.0"

func (s *server) Status(ctx context.Context, _ *pb.StatusRequest) (*pb.StatusResponse, error) {
	if err := s.tasks.CheckOpen(ctx); err != nil {
		return nil, err
	}
	stats := s.store.Stats()
	inUse := stats.LiveBytes + stats.HistoryBytes
	response := &pb.StatusResponse{
		Header: s.header(stats.Head), Version: protocolVersion, StorageVersion: protocolVersion,
		DbSize: max(stats.DiskBytes, inUse), DbSizeInUse: inUse, DbSizeQuota: s.keys.SizeLimit(),
		Leader: s.id, RaftTerm: raftTerm, RaftIndex: stats.Seq, RaftAppliedIndex: stats.Seq,
		DowngradeInfo: &pb.DowngradeInfo{},
	}
	for _, alarm := range s.alarms() {
		response.Errors = append(response.Errors, alarm.String())
	}
	if failure := s.store.Failure(); failure != nil {
		response.Errors = append(response.Errors, failure.Error())
	}
	return response, nil
}

// Alarm disarms nothing: the one alarm ends by itself, as soon as there is room.
func (s *server) Alarm(_ context.Context, request *pb.AlarmRequest) (*pb.AlarmResponse, error) {
	response := &pb.AlarmResponse{Header: s.header(s.head())}
	switch {
	case request.Action == pb.AlarmRequest_ACTIVATE:
		return nil, unimplemented("an alarm cannot be raised by hand")
	case request.Action == pb.AlarmRequest_GET && request.Alarm != pb.AlarmType_CORRUPT:
		response.Alarms = s.alarms()
	}
	return response, nil
}

func (s *server) alarms() []*pb.AlarmMember {
	if !s.store.Space().Full {
		return nil
	}
	return []*pb.AlarmMember{{MemberID: s.id, Alarm: pb.AlarmType_NOSPACE}}
}

func (s *server) MemberList(context.Context, *pb.MemberListRequest) (*pb.MemberListResponse, error) {
	self := &pb.Member{ID: s.id, Name: s.config.Name, ClientURLs: s.config.ClientURLs}
	return &pb.MemberListResponse{Header: s.header(0), Members: []*pb.Member{self}}, nil
}
