#include "sim/run/session.h"

#include <type_traits>
#include <utility>

namespace weir::sim {

template <class Request, class Answer>
Result<Answer> Session::complete(Operation& operation, Result<Answer> result) {
  if constexpr (!std::is_void_v<Answer>) {
    if (result) std::get<Request>(operation.call).answer = *result;
  }
  journal_.complete(operation, result ? std::nullopt : std::optional(result.error()));
  return result;
}

template <class Request>
auto Session::record(Request request, auto&& perform) {
  Operation& operation = journal_.invoke(task_, std::move(request));
  return complete<Request>(operation, perform());
}

Session::PendingPublish Session::publish(Message message) {
  Operation& operation = journal_.invoke(task_, call::Publish{namespace_, message});
  return {&operation, client_.publish(std::move(message))};
}

Result<Acknowledgement> Session::finish(PendingPublish& pending) {
  return complete<call::Publish>(*pending.operation, pending.result.get());
}

Result<std::vector<StoredMessage>> Session::fetch(const PartitionName& partition, Offset from,
                                                  std::size_t max_bytes, Duration wait) {
  return record(call::Fetch{partition, from}, [&] {
    return client_.fetch({partition.stream.name, partition.index, from, max_bytes, wait}).get();
  });
}

Result<OffsetRange> Session::offsets(const PartitionName& partition) {
  return record(call::Offsets{partition},
                [&] { return client_.offsets(partition.stream.name, partition.index); });
}

Result<Offset> Session::offset_at(const PartitionName& partition, WallTime time) {
  return record(call::OffsetAt{partition, time},
                [&] { return client_.offset_at(partition.stream.name, partition.index, time); });
}

Result<std::optional<Stored>> Session::receipt(const PartitionName& partition,
                                               const std::string& id) {
  return record(call::Receipt{partition, id},
                [&] { return client_.receipt(partition.stream.name, partition.index, id); });
}

Result<StreamInfo> Session::create_stream(const StreamOptions& options) {
  return record(call::CreateStream{{namespace_, options.name}}, [&] {
    Result<StreamInfo> created = client_.create_stream(options);
    if (created || created.error().code != ErrorCode::already_exists) return created;
    return client_.stream(options.name);
  });
}

Result<HandoffTicket> Session::begin_handoff(const PartitionName& partition,
                                             const std::vector<NodeId>& to) {
  return record(call::BeginHandoff{partition, to},
                [&] { return client_.begin_handoff(partition.stream.name, partition.index, to); });
}

Result<PartitionInfo> Session::await_handoff(const HandoffTicket& ticket,
                                             const std::vector<NodeId>& to) {
  return record(call::AwaitHandoff{{{namespace_, ticket.stream}, ticket.partition}, ticket.id, to},
                [&] { return client_.await_handoff(ticket).get(); });
}

Result<void> Session::abort_handoff(const PartitionName& partition) {
  return record(call::AbortHandoff{partition},
                [&] { return client_.abort_handoff(partition.stream.name, partition.index); });
}

}  // namespace weir::sim
