// What a connection does with its client's publishes.
//
// Each publish goes two ways: to MQTT's sessions, by the session store or at QoS 0 by the live
// path, and through the sender, for streams, queues and native subscribers. The client is
// acknowledged once both have succeeded.
//
// Why a publish of QoS 2 is stored once: in a session that outlives its connection, the session
// store comes first. It holds the packet id until PUBREL, and gives the publish a number. A repeat
// through any node finds the id held and gets the same number. That number names the publish as an
// effect in the other partitions, so each of them drops a repeat and stores a missing copy. Later
// publishes wait behind one that has no number yet, which keeps their order.
//
// Other publishes go both ways at once, and streams know nothing of connections. A node that has
// stalled, or is cut off, may hold connections that ended long ago, and would store their messages
// behind their wills. So it asks the session store first, unless it has just done so.

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "core/frontends/mqtt/connection.h"
#include "core/routing/topics.h"

namespace weir::mqtt {
namespace {

/// Roughly the memory that a publish in flight needs, beside its two copies.
constexpr std::size_t kPublishOverheadBytes = 512;

/// Long enough for the session store's subscribers to have got a message.
constexpr Duration kStoredFor = std::chrono::seconds(5);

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

std::optional<Refusal> Connection::judge(const MessageView& message) const {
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
  // A bridge tells of its state there, which is no mistake.
  if (bridge_ && publication.message.topic.starts_with("$SYS/")) return;
  if (publication.qos == Qos::exactly_once) {
    // A session that begins and ends with its connection needs no memory beyond that.
    pending.held = lasting_ || resumed_;
    pending.matched = !pending.held && !received_.insert(publish.id).second;
    if (pending.matched) return;
  }
  if (!refusal && goes_live(publication)) return publish_live(pending, publication);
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
  server_context_.refusals.note("a publish", client_, refusal);
  pending.reason = refusal.reason;
  pending.text = std::move(refusal.why);
}

bool Connection::goes_live(const wire::Publication& publication) {
  if (publication.qos != Qos::at_most_once) return false;
  const std::uint64_t topic = hash(publication.message.topic);
  // The client's own subscription may be about to match.
  if (!publication.retain && open_subscribes_ == 0 && !stored_until_.contains(topic)) return true;
  route_through_store(topic);
  return false;
}

void Connection::route_through_store(std::uint64_t topic_hash) {
  stored_until_[topic_hash] = server_context_.environment.clock.now() + kStoredFor;
}

void Connection::publish_live(Pending& pending, const wire::Publication& publication) {
  namespace_context_->live().publish(publication, id_, namespace_context_->known());
  if (!namespace_context_->goes_further(publication.message.topic)) return;
  pending.awaited = 1;
  pass_on(pending, publication.message.copy());
}

void Connection::relay(Pending& pending, wire::Publication publication) {
  pending.awaited = 2;
  pending.matched = dialect_->version != Version::v5 ||
                    namespace_context_->has_subscriber(publication.message.topic);
  Message message = publication.message.copy();
  namespace_context_->step(
      wire::Relay{id_, std::move(publication), pending.held ? pending.id : PacketId()},
      [this, &pending](const Result<Decoder*>& result) { on_relayed(pending, result); });
  pass_on(pending, std::move(message));
}

void Connection::pass_on(Pending& pending, Message message) {
  if (!pending.held && !confirming_ && namespace_context_->needs_confirming(message.topic))
    confirm();
  if (pending.held || last_will_ || confirming_ || !waiting_.empty()) {
    waiting_.push_back({&pending, std::move(message)});
    forward_waiting();
  } else {
    forward(pending, std::move(message), std::nullopt);
  }
}

void Connection::confirm() {
  confirming_ = true;
  ++open_steps_;
  namespace_context_->confirm(id_, [this](const Result<Decoder*>& result) {
    confirming_ = false;
    accepted(result) ? forward_waiting() : drop_waiting();
    --open_steps_;
    answer_ready();
  });
}

bool Connection::must_follow_will(std::string_view topic) const {
  return last_will_ &&
         (last_will_->lacking.empty() || !namespace_context_->avoids(topic, last_will_->lacking));
}

void Connection::await_will() {
  if (std::exchange(last_will_->asking, true)) return;
  ++open_steps_;
  namespace_context_->await_will(last_will_->record, /*briefly=*/last_will_->lacking.empty(),
                                 [this](const Result<std::vector<std::string>>& lacking) {
                                   server_context_.tracer.probe(Probe::mqtt_publish_awaited_will);
                                   last_will_->asking = false;
                                   if (lacking) {
                                     lacking->empty() ? last_will_.reset()
                                                      : void(last_will_->lacking = *lacking);
                                     forward_waiting();
                                   } else {
                                     give_up(lacking.error());
                                     drop_waiting();
                                   }
                                   --open_steps_;
                                   answer_ready();
                                 });
}

void Connection::forward_waiting() {
  if (confirming_) return;
  for (; !waiting_.empty() && (waiting_.front().effect || !waiting_.front().pending->held);
       waiting_.pop_front()) {
    Waiting& next = waiting_.front();
    if (must_follow_will(next.message.topic)) return await_will();
    forward(*next.pending, std::move(next.message), next.effect);
  }
}

void Connection::drop_waiting() {
  // None has been acknowledged, and none may overtake what has failed.
  for (const Waiting& dropped : std::exchange(waiting_, {})) --dropped.pending->awaited;
}

void Connection::on_relayed(Pending& pending, const Result<Decoder*>& result) {
  const std::optional<wire::SessionStoreStatus> status = accepted(result);
  pending.matched = pending.matched || status == wire::SessionStoreStatus::done;
  if (pending.held && status) {
    wire::Hold hold;
    (**result)(hold);
    const auto own = std::ranges::find(waiting_, &pending, &Waiting::pending);
    if (own != waiting_.end()) {
      own->effect = {.consumer = consumer_,
                     .floor = Offset(hold.floor.value),
                     .index = Offset(hold.number.value),
                     .numbering = wire::Numbering::by_session};
    }
    forward_waiting();
  } else if (pending.held) {
    drop_waiting();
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
  pending.matched = pending.matched || !answer->copies.empty();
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
  const bool unmatched =
      !pending.matched && pending.reason == Reason::success && pending.answer != Type::pubcomp;
  write_ack(
      channel_.output(), *dialect_,
      {pending.answer, pending.id, unmatched ? Reason::no_matching_subscribers : pending.reason},
      pending.text);
}

}  // namespace weir::mqtt
