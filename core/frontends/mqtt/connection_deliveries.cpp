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

/// With this much unsent, a client is given no more.
constexpr std::size_t kMaxUnsentBytes = std::size_t{256} << 10U;

/// Points into `message`.
MessageView view_of(const Message& message) {
  MessageView view{message.topic, message.payload, message.key, message.id, {}};
  for (const Header& header : message.headers) view.headers.push_back({header.name, header.value});
  return view;
}

}  // namespace

std::uint32_t Connection::room() const {
  // A subscription's messages must come after its SUBACK. Live messages keep no other back.
  if (state_ != State::open || open_subscribes_ > 0 ||
      channel_.unsent() >= kMaxUnsentBytes + live_unsent_) {
    return 0;
  }
  return static_cast<std::uint32_t>(window_ - in_flight_.size());
}

bool Connection::send_live(const wire::Publication& publication,
                           const std::vector<std::uint32_t>& identifiers,
                           wire::SessionStoreVersion after) {
  if (state_ != State::open || !rights_.may_consume(publication.message.topic)) return false;
  // The session's last connection, on another node, may have got the message.
  if (resumed_ && after < attached_) return false;
  const std::size_t unsent = channel_.unsent();
  const std::size_t most = server_context_.port.strained()
                               ? kMaxUnsentBytes
                               : server_context_.config.limits.max_buffered_bytes / 2;
  if (unsent >= most) {
    ++server_context_.live_dropped;
    return false;
  }
  const bool sent = write_publish(channel_.output(), *dialect_,
                                  {publication.message, Qos::at_most_once, 0, /*retain=*/false,
                                   /*duplicate=*/false, identifiers, publication.expiry_seconds});
  live_unsent_ = std::min(live_unsent_, unsent) + channel_.unsent() - unsent;
  return sent;
}

void Connection::pump() {
  live_unsent_ = std::min(live_unsent_, channel_.unsent());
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

void Connection::on_pulled(const wire::Pulled::Share& share, const Records& records) {
  asked_ = false;
  behind_ = behind_ || share.more;
  for (const wire::Pulled::Item& item : share.items) {
    if (item.record >= records.size() || item.packet == 0)
      return give_up(client::undecodable_answer());
    if (room() == 0) {
      behind_ = true;
      break;
    }
    cursor_ = item.serial + 1;
    send_item(item, item.record ? &records[*item.record] : nullptr);
  }
  pump();
  throttle();
}

void Connection::send_item(const wire::Pulled::Item& item, const wire::SessionStoreRecord* record) {
  const wire::Serial serial = item.serial;
  const PacketId id = item.packet;
  if (item.received) {
    server_context_.tracer.probe(Probe::mqtt_release_repeated);
    in_flight_[id] = {Type::pubcomp, serial};
    return write_ack(channel_.output(), *dialect_, {Type::pubrel, id});
  }
  const Qos qos = record != nullptr ? std::min(item.qos, record->qos) : item.qos;
  const bool duplicate = serial < first_new_;
  const auto pass_over = [&](Stage stage) {
    if (qos != Qos::exactly_once || !duplicate) return report(wire::Advance{id_, serial, stage});
    // The client may have the message, and then holds its id until that is released.
    in_flight_[id] = {Type::pubrel, serial};
    report(wire::Advance{id_, serial, Stage::received}, id);
  };
  if (record == nullptr || (duplicate && qos == Qos::at_most_once))
    return pass_over(Stage::finished);
  Outgoing publish{record->message, qos, id, item.retain, duplicate, item.identifiers};
  if (record->expires) {
    const Duration left = *record->expires - server_context_.environment.clock.wall();
    server_context_.tracer.probe(Probe::mqtt_message_expired, left <= Duration());
    if (left <= Duration()) return pass_over(Stage::expired);
    publish.expiry_seconds =
        static_cast<std::uint32_t>(std::chrono::ceil<std::chrono::seconds>(left).count());
  }
  if (!rights_.may_consume(record->message.topic)) {
    report(wire::Forfeit{id_, std::string(record->message.topic)});
    return pass_over(Stage::declined);
  }
  if (!write_publish(channel_.output(), *dialect_, publish)) {
    server_context_.refusals.note(
        "a delivery", client_, {Reason::packet_too_large, "the client takes no packet as large"});
    return pass_over(Stage::too_large);
  }
  if (qos == Qos::at_most_once) return report(wire::Advance{id_, serial, Stage::finished});
  in_flight_[id] = {qos == Qos::at_least_once ? Type::puback : Type::pubrec, serial};
}

void Connection::send_job(const std::shared_ptr<Jobs>& jobs, const Delivery& job) {
  // Jobs use the packet ids above those of the backlog.
  PacketId id = 0;
  do {
    id = static_cast<PacketId>(wire::kSerialWindow + 1 +
                               ++last_job_ % (0xffff - wire::kSerialWindow));
  } while (in_flight_.contains(id));
  const MessageView message = view_of(job.message);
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
    return report(wire::Advance{id_, flight.serial, Stage::received}, ack.id);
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
