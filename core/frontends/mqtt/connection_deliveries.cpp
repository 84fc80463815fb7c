// How a connection sends messages to its client. The connection keeps no messages: it reads from
// the session store what the client has room for, and writes that at once.
//
// Why a message of QoS 2 arrives once: its packet id follows from its serial in the session's
// backlog, so any node sends it again under the same id, and the client drops the repeat. PUBREL
// lets the client forget the id, so PUBREL is sent only after the session store has recorded the
// PUBREC. From then on, a new connection repeats the PUBREL and never the message.

#include <algorithm>
#include <utility>

#include "core/frontends/mqtt/connection.h"

namespace weir::mqtt {
namespace {

using Stage = wire::Advance::Stage;

constexpr std::uint16_t kMaxUnacknowledged = 1024;
/// With this much unsent, a client is given no more.
constexpr std::size_t kMaxUnsentBytes = std::size_t{256} << 10U;

/// A serial has the same packet id on every connection, so a message is sent again under its first
/// id.
PacketId id_of(wire::Serial serial) {
  return static_cast<PacketId>(serial.value % wire::kSerialWindow + 1);
}

/// Points into `message`.
wire::MessageView view_of(const Message& message) {
  wire::MessageView view{message.topic, message.payload, message.key, message.id, {}};
  for (const Header& header : message.headers) view.headers.push_back({header.name, header.value});
  return view;
}

}  // namespace

std::uint32_t Connection::room() const {
  // A subscription's messages must come after its SUBACK.
  if (state_ != State::open || open_subscribes_ > 0 || channel_.unsent() >= kMaxUnsentBytes) {
    return 0;
  }
  const std::size_t most =
      std::min(receive_maximum_.value_or(kMaxUnacknowledged), kMaxUnacknowledged);
  return static_cast<std::uint32_t>(most - in_flight_.size());
}

void Connection::pump() {
  for (const auto& [name, jobs] : queues_) {
    while (room() > 0) {
      const std::optional<Delivery> job = jobs->next(room());
      if (!job) break;
      send_job(jobs, *job);
    }
  }
  if (behind_ && room() > 0 && !std::exchange(asked_, true)) namespace_context_->request_pull(id_);
}

std::optional<wire::Pull::Want> Connection::want() {
  asked_ = room() > 0;
  if (!asked_) return std::nullopt;
  behind_ = false;
  return wire::Pull::Want{id_, cursor_, room()};
}

void Connection::on_pulled(const wire::Pulled::Share& share, const Records& records,
                           PartitionTime now) {
  asked_ = false;
  behind_ = behind_ || share.more;
  bool unacknowledged_sent = false;
  for (const auto& [serial, item] : share.items) {
    const auto record = records.find(item.offset);
    if (record == records.end()) return give_up(client::undecodable_answer());
    if (room() == 0) {
      behind_ = true;
      break;
    }
    cursor_ = serial + 1;
    unacknowledged_sent = unacknowledged_sent || item.qos == Qos::at_most_once;
    send_item(serial, item, record->second, now);
  }
  if (unacknowledged_sent) report(wire::Advance{id_, cursor_ - 1, Stage::sent});
  pump();
  throttle();
}

void Connection::send_item(wire::Serial serial, const wire::BacklogItem& item,
                           const wire::SessionStoreRecord& record, PartitionTime now) {
  const PacketId id = id_of(serial);
  if (item.received) {
    server_context_.tracer.probe(Probe::mqtt_release_repeated);
    in_flight_[id] = {Type::pubcomp, serial};
    return write_ack(channel_.output(), *dialect_, {Type::pubrel, id});
  }
  const bool duplicate = serial < first_new_;
  Outgoing publish{record.message, item.qos, id, item.retain, duplicate, item.identifiers};
  if (record.expires) {
    publish.expiry_seconds = static_cast<std::uint32_t>(
        std::chrono::ceil<std::chrono::seconds>(std::max(*record.expires - now, Duration()))
            .count());
  }
  const bool expired = record.expires && *record.expires < now && !duplicate;
  const bool allowed = rights_.may_consume(record.message.topic);
  if (!allowed) report(wire::Forfeit{id_, std::string(record.message.topic)});
  const bool sent = !expired && allowed && write_publish(channel_.output(), *dialect_, publish);
  if (item.qos == Qos::at_most_once) return;
  if (!sent) return report(wire::Advance{id_, serial, Stage::finished});
  in_flight_[id] = {item.qos == Qos::at_least_once ? Type::puback : Type::pubrec, serial};
}

void Connection::send_job(const std::shared_ptr<Jobs>& jobs, const Delivery& job) {
  // Jobs use the packet ids above those that `id_of` gives to serials.
  PacketId id = 0;
  do {
    id = static_cast<PacketId>(wire::kSerialWindow + 1 +
                               ++last_job_ % (0xffff - wire::kSerialWindow));
  } while (in_flight_.contains(id));
  const wire::MessageView message = view_of(job.message);
  const wire::Terms& terms = jobs->terms;
  const std::vector<std::uint32_t> identifiers(terms.identifier != 0 ? 1 : 0, terms.identifier);
  // A job that the client may not or cannot take waits out its lease, and then goes to another
  // worker.
  if (!rights_.may_consume(message.topic) ||
      !write_publish(
          channel_.output(), *dialect_,
          {message, terms.qos, id, /*retain=*/false, /*duplicate=*/false, identifiers})) {
    return;
  }
  const wire::Ticket ticket = wire::ticket_of(job);
  if (terms.qos == Qos::at_most_once) return jobs->judge({ticket}, job.queue);
  in_flight_[id] = {Type::puback, {}, jobs, ticket, job.queue};
}

void Connection::handle(Ack& ack) {
  if (ack.type == Type::pubrel) return on_release(ack.id);
  const auto found = in_flight_.find(ack.id);
  // A client may acknowledge what an earlier connection sent, which is about to be sent again.
  if (found == in_flight_.end()) return;
  InFlight& flight = found->second;
  if (ack.type == Type::pubrec && flight.due == Type::pubcomp) {
    return write_ack(channel_.output(), *dialect_, {Type::pubrel, ack.id});
  }
  if (ack.type != flight.due) return;
  if (ack.type == Type::pubrec && !is_failure(ack.reason)) {
    flight.due = Type::pubrel;
    return report(wire::Advance{id_, flight.serial, Stage::received}, id_of(flight.serial));
  }
  if (flight.jobs) {
    Pending& pending = expect(Type::reserved, ack.id);
    pending.reason = ack.reason;
    pending.job = std::make_unique<InFlight>(std::move(flight));
  } else {
    report(wire::Advance{id_, flight.serial, Stage::finished});
  }
  in_flight_.erase(found);
}

void Connection::answer_job(const Pending& pending) const {
  using Kind = wire::Verdict::Kind;
  const InFlight& job = *pending.job;
  const bool done = !is_failure(pending.reason) && !faltered_;
  job.jobs->judge({job.ticket, done ? Kind::ack : Kind::nack}, job.queue);
}

void Connection::report(const wire::SessionStoreStep& step, PacketId released) {
  ++open_steps_;
  namespace_context_->step(step, [this, released](const Result<Decoder*>& result) {
    --open_steps_;
    // PUBREL goes only now, since the client then treats the id as new.
    if (accepted(result) && released != 0 && state_ == State::open) {
      in_flight_.at(released).due = Type::pubcomp;
      write_ack(channel_.output(), *dialect_, {Type::pubrel, released});
    }
    if (state_ == State::closed) wind_up();
  });
}

}  // namespace weir::mqtt
