// What a connection does with its client's publishes.
//
// Each publish goes two ways: to the session store, for MQTT's sessions, and through the sender,
// for streams, queues and native subscribers. The client is acknowledged once both have succeeded.
//
// Why a publish of QoS 2 is stored once: in a session that outlives its connection, the session
// store comes first. It holds the packet id until PUBREL, and gives the publish a number. A repeat
// through any node finds the id held and gets the same number. That number names the publish as an
// effect in the other partitions, so each of them drops a repeat and stores a missing copy. Later
// publishes wait behind one that has no number yet, which keeps their order.

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "core/frontends/mqtt/connection.h"
#include "core/routing/topics.h"

namespace weir::mqtt {
namespace {

/// Roughly the memory that a publish in flight needs, beside its two copies.
constexpr std::size_t kPublishOverheadBytes = 512;

Type answer_to(Qos qos) {
  if (qos == Qos::at_most_once) return Type::reserved;
  return qos == Qos::at_least_once ? Type::puback : Type::pubrec;
}

}  // namespace

Checked<void> Connection::resolve_alias(Publish& publish) {
  if (!publish.alias) return {};
  if (*publish.alias == 0 || *publish.alias > kTopicAliases) {
    return refuse(Reason::topic_alias_invalid,
                  fmt::format("a topic alias must be from 1 to {}", kTopicAliases));
  }
  std::string_view& topic = publish.publication.message.topic;
  std::string& known = aliases_[*publish.alias];
  if (!topic.empty()) {
    kept_bytes_ = kept_bytes_ - known.size() + topic.size();
    known = topic;
  }
  if (known.empty()) return refuse(Reason::protocol_error, "the topic alias has not been set");
  topic = known;
  return {};
}

std::optional<Refusal> Connection::judge(const wire::MessageView& message) const {
  if (auto valid = routing::check_message(message, server_context_.config.limits.max_message_bytes);
      !valid) {
    const bool large = routing::check_topic(message.topic).has_value();
    return Refusal{large ? Reason::packet_too_large : Reason::topic_name_invalid,
                   std::move(valid.error().message)};
  }
  if (rights_.may_publish(message.topic)) return std::nullopt;
  return Refusal{Reason::not_authorized,
                 fmt::format("the user '{}' lacks the right publish on that topic", rights_.user)};
}

void Connection::handle(Publish& publish) {
  if (const Checked<void> resolved = resolve_alias(publish); !resolved) {
    return close(resolved.error());
  }
  wire::Publication& publication = publish.publication;
  std::optional<Refusal> refusal = judge(publication.message);
  if (refusal && refusal->reason == Reason::packet_too_large) return close(*refusal);
  // 3.1.1 has no negative acknowledgement, and a PUBACK would claim that the message is stored.
  if (refusal && refusal->reason == Reason::topic_name_invalid &&
      dialect_->version == Version::v3 && !publication.message.topic.starts_with('$')) {
    return close(*refusal);
  }
  Pending& pending = expect(answer_to(publication.qos), publish.id,
                            kPublishOverheadBytes + publication.message.topic.size() +
                                routing::message_bytes(publication.message));
  if (publication.qos == Qos::exactly_once) {
    // A session that begins and ends with its connection needs no memory beyond that.
    pending.held = lasting_ || resumed_;
    if (!pending.held && !received_.insert(publish.id).second) return;
  }
  if (!refusal) return relay(pending, std::move(publication));
  // The client will take the id for free, and an earlier try may have left it held.
  if (std::exchange(pending.held, false) && dialect_->version == Version::v5) free_packet(pending);
  turn_down(pending, std::move(*refusal));
}

void Connection::turn_down(Pending& pending, Refusal refusal) {
  // Some destinations may already have the message, so the client must reconnect and send the same
  // id again.
  if (pending.held) {
    faltered_ = true;
    return close(refusal);
  }
  pending.reason = refusal.reason;
  pending.text = std::move(refusal.why);
}

void Connection::relay(Pending& pending, wire::Publication publication) {
  pending.awaited = 2;
  Message message = message_of(publication.message);
  namespace_context_->step(
      wire::Relay{id_, std::move(publication), pending.held ? pending.id : PacketId()},
      [this, &pending](const Result<Decoder*>& result) { on_relayed(pending, result); });
  if (pending.held || !waiting_.empty()) {
    waiting_.push_back({&pending, std::move(message)});
  } else {
    forward(pending, std::move(message), std::nullopt);
  }
}

void Connection::on_relayed(Pending& pending, const Result<Decoder*>& result) {
  const std::optional<wire::SessionStoreStatus> status = accepted(result);
  if (status == wire::SessionStoreStatus::full) {
    turn_down(pending, {Reason::quota_exceeded,
                        "the namespace's retained messages or sessions are at their limit"});
  }
  if (pending.held && status && status != wire::SessionStoreStatus::full) {
    wire::Hold hold;
    (**result)(hold);
    const auto own = std::ranges::find(waiting_, &pending, &Waiting::pending);
    if (own != waiting_.end()) {
      own->effect = {.consumer = consumer_,
                     .floor = Offset(hold.floor.value),
                     .index = Offset(hold.number.value),
                     .numbering = wire::Numbering::by_session};
    }
    for (; !waiting_.empty() && (waiting_.front().effect || !waiting_.front().pending->held);
         waiting_.pop_front()) {
      Waiting& next = waiting_.front();
      forward(*next.pending, std::move(next.message), next.effect);
    }
  } else if (pending.held) {
    // Drops the waiting publishes: none has been acknowledged, and none may overtake the failed
    // one.
    for (const Waiting& dropped : std::exchange(waiting_, {})) --dropped.pending->awaited;
  }
  settle(pending);
}

void Connection::forward(Pending& pending, Message message, std::optional<wire::Effect> effect) {
  namespace_context_->agent().sender.publish(
      std::move(message),
      [this, &pending](const Result<Acknowledgement>& answer) {
        on_forwarded(pending, answer);
        settle(pending);
      },
      effect);
}

void Connection::on_forwarded(Pending& pending, const Result<Acknowledgement>& answer) {
  if (!answer) return give_up(answer.error());
  for (const Copy& copy : answer->copies) {
    if (const auto* unknown = std::get_if<Unknown>(&copy.outcome)) return give_up(unknown->cause);
    if (took_effect(copy)) continue;
    const Error& why = std::get<Refused>(copy.outcome).error;
    if (why.code != ErrorCode::overloaded) return give_up(why);
    turn_down(pending, {Reason::quota_exceeded, why.message});
  }
}

void Connection::free_packet(Pending& pending) {
  step_for(pending, wire::FreePacket{id_, pending.id}, wire::SessionStoreStatus::nothing,
           Reason::packet_identifier_not_found);
}

void Connection::on_release(PacketId id) {
  Pending& pending = expect(Type::pubcomp, id);
  if (received_.erase(id) == 0) free_packet(pending);
}

void Connection::answer_publish(const Pending& pending) {
  if (is_failure(pending.reason) && pending.answer != Type::pubcomp) {
    // In 3.1.1 an acknowledgement says that the message is safe, so a failure closes the
    // connection. The exception is a publish to the broker's own `$` topics, which would be sent
    // again for ever.
    if (dialect_->version == Version::v3 && pending.reason != Reason::topic_name_invalid) {
      faltered_ = true;
      return finish();
    }
    if (dialect_->version == Version::v5) received_.erase(pending.id);
  }
  write_ack(channel_.output(), *dialect_, {pending.answer, pending.id, pending.reason},
            pending.text);
}

}  // namespace weir::mqtt
