#include "sim/mqtt/absentee.h"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>

#include "sim/mqtt/device.h"
#include "sim/mqtt/topics.h"

namespace weir::sim {
namespace {

using namespace std::chrono_literals;

/// It gives a connection up after this much silence, and so needs no pings.
constexpr Duration kAbsenteePatience = 6s;
/// For CONNACK. It doubles with each connection that gets none, since a store that is slower than
/// this would otherwise do nothing but attach clients that have gone.
constexpr Duration kFirstWait = 2s;
constexpr std::uint32_t kMostDoublings = 2;
/// After this many connections without an answer it tries the nodes in turn, since chance alone may
/// go on picking those that are off.
constexpr std::uint32_t kRandomTries = 6;
constexpr std::uint16_t kAbsenteeKeepAlive = 10;

bool is_wanted(const MqttSubscription& subscription) { return !subscription.dropped; }

}  // namespace

Absentee::Absentee(Process& process, Journal& journal, const Plan& plan, AbsenteeMemory& memory)
    : environment_(process.environment()),
      journal_(journal),
      plan_(plan),
      memory_(memory),
      timer_(environment_.clock) {
  memory_.running = this;
  if (memory_.visits > 0) stay_away(memory_.rng.between({}, 300ms));
}

std::string Absentee::client_id() const {
  return fmt::format("{}.{}", memory_.name, memory_.identity);
}

std::string Absentee::marker_topic() const {
  return fmt::format("{}marker/{}", kDeviceTopics, client_id());
}

std::string Absentee::marker() const { return fmt::format("marker:{}", memory_.markers); }

void Absentee::drain() {
  memory_.draining = true;
  stay_away({});
}

void Absentee::stay_away(Duration span) {
  if (line_) memory_.left = journal_.now().time;
  line_.reset();
  timer_.set(span, [this] { connect(); });
}

void Absentee::connect() {
  Rng& rng = memory_.rng;
  if (memory_.in_doubt) {
    ++memory_.identity;
    memory_.session = nullptr;
  }
  // A clean session of 3.1.1 would end with its connection.
  clean_ = memory_.speech.v5 && !memory_.draining && rng.percent(12);
  memory_.in_doubt = clean_ || memory_.expiry < kLongSession;
  began_ = journal_.now().time;
  marker_sent_ = kNever;
  const std::uint64_t choice =
      unanswered_connects_ < kRandomTries ? rng.next() : unanswered_connects_++;
  const NodeId node(1 + choice % plan_.all_nodes());
  note(fmt::format("connects to n{}{}", node, clean_ ? " with a clean start" : ""));
  line_ = std::make_unique<mqtt::Line>(
      environment_.network, mqtt_address_of(node), memory_.speech,
      mqtt::Line::Events{[this](const mqtt::Heard& heard) { on_heard(heard); },
                         [this] { stay_away(memory_.rng.between(1ms, 300ms)); }});
  const auto seconds = static_cast<std::size_t>(memory_.expiry.count());
  line_->send(memory_.speech.connect(
      {client_id(), clean_, kAbsenteeKeepAlive, mqtt::u8(0x11) + mqtt::u32(seconds)}));
  timer_.set(kFirstWait * (1U << std::min(unanswered_connects_, kMostDoublings)), [this] {
    if (unanswered_connects_ < kRandomTries) ++unanswered_connects_;
    stay_away({});
  });
}

void Absentee::on_heard(const mqtt::Heard& heard) {
  using mqtt::Kind;
  note(describe_heard(heard));
  expect_accepted_packets(heard);
  timer_.set(kAbsenteePatience, [this] { stay_away({}); });
  if (heard.code >= 0x80 || (heard.kind == Kind::connack && heard.code != 0)) {
    stay_away(200ms);
  } else if (heard.kind == Kind::connack) {
    on_welcome(heard);
  } else if (heard.kind == Kind::suback || heard.kind == Kind::unsuback) {
    on_filters_answered(heard);
  } else if (heard.kind == Kind::publish) {
    on_publish(heard);
  } else if (heard.kind == Kind::pubrel) {
    memory_.received.erase(heard.id);
    line_->send(mqtt::acknowledgement(Kind::pubcomp, heard.id));
  }
}

void Absentee::on_welcome(const mqtt::Heard& heard) {
  MqttRecord& record = journal_.evidence.mqtt;
  const Duration now = journal_.now().time;
  if (clean_ || memory_.session != nullptr) {
    record.returns.push_back({client_id(), now, clean_, heard.present, now - memory_.attached,
                              memory_.expiry, began_ - memory_.left});
  }
  if (!heard.present || memory_.session == nullptr) {
    const std::string name = fmt::format("{}#{}", client_id(), record.subscribers.size() + 1);
    memory_.session = &record.subscribers.emplace_back(MqttSubscriber{name, {}, memory_.qos});
    memory_.session->v5 = memory_.speech.v5;
    memory_.received.clear();
  }
  memory_.in_doubt = false;
  memory_.attached = began_;
  if (!memory_.draining) change_filters();
  send_filters();
}

void Absentee::change_filters() {
  Rng& rng = memory_.rng;
  std::vector<MqttSubscription>& all = memory_.session->subscriptions;
  // Changes that have not been seen through are made again first.
  const auto unfinished = [](const MqttSubscription& each) {
    return each.dropped ? each.gone == Duration::max() : !each.settled;
  };
  if (std::ranges::any_of(all, unfinished)) return;
  for (MqttSubscription& each : all) each.dropped = each.dropped || rng.percent(25);
  for (auto left = rng.below(3) + (std::ranges::none_of(all, is_wanted) ? 1 : 0); left > 0;
       --left) {
    std::string filter = draw_device_filter(rng);
    const auto in_use = [&filter](const MqttSubscription& each) {
      return each.filter == filter && each.gone == Duration::max();
    };
    if (std::ranges::none_of(all, in_use)) all.push_back({std::move(filter), journal_.now()});
  }
}

void Absentee::send_filters() {
  std::vector<mqtt::Wish> wishes{{marker_topic(), 1}};
  std::vector<std::string> unwanted;
  for (const MqttSubscription& each : memory_.session->subscriptions) {
    if (each.dropped ? each.gone != Duration::max() : each.settled.has_value()) continue;
    note((each.dropped ? "unsubscribes from " : "subscribes to ") + each.filter);
    if (each.dropped) {
      unwanted.push_back(each.filter);
    } else {
      wishes.emplace_back(each.filter, memory_.qos);
    }
  }
  unanswered_ = unwanted.empty() ? 1 : 2;
  line_->send(memory_.speech.subscribe(2, wishes));
  if (!unwanted.empty()) line_->send(memory_.speech.unsubscribe(3, unwanted));
}

void Absentee::on_filters_answered(const mqtt::Heard& heard) {
  if (std::ranges::any_of(heard.codes, [](unsigned code) { return code >= 0x80; })) {
    return stay_away(200ms);
  }
  if (--unanswered_ > 0) return;
  const Moment now = journal_.now();
  for (MqttSubscription& each : memory_.session->subscriptions) {
    if (is_wanted(each)) each.granted = std::min(each.granted, now);
  }
  ++memory_.markers;
  marker_sent_ = now;
  line_->send(memory_.speech.publish({marker_topic(), marker(), 1, 1}));
}

void Absentee::on_publish(const mqtt::Heard& heard) {
  using mqtt::Kind;
  if (heard.qos > 0) {
    line_->send(mqtt::acknowledgement(heard.qos == 1 ? Kind::puback : Kind::pubrec, heard.id));
  }
  if (heard.topic == marker_topic()) {
    if (marker_sent_ != kNever && heard.payload == marker()) on_marker();
    return;
  }
  const bool fresh = heard.qos < 2 || memory_.received.insert(heard.id).second;
  // The erasure of a retained message has no token.
  if (fresh && !heard.payload.empty()) {
    memory_.session->arrivals.push_back(arrival_of(heard, journal_.now().time, began_));
  }
}

void Absentee::on_marker() {
  const Duration now = journal_.now().time;
  for (MqttSubscription& each : memory_.session->subscriptions) {
    if (each.dropped) {
      each.gone = std::min(each.gone, now);
      continue;
    }
    each.marker_sent = marker_sent_;
    each.marker_came = now;
    if (!each.settled) each.settled = now;
  }
  memory_.attached = marker_sent_.time;
  memory_.drained = memory_.draining;
  unanswered_connects_ = 0;
  Rng& rng = memory_.rng;
  note("leaves");
  if (rng.percent(50)) line_->send(mqtt::packet(mqtt::Kind::disconnect, 0, ""));
  stay_away(rng.between({}, std::min<Duration>(plan_.busy() / 2, 4s)));
  if (memory_.draining || --memory_.visits == 0) timer_.cancel();
}

std::unique_ptr<mqtt::Line> borrow_client_id(Process& process, Journal& journal, NodeId node,
                                             const std::string& client, bool clean) {
  MqttSubscriber& record = journal.evidence.mqtt.subscribers.emplace_back(
      MqttSubscriber{"another user with the id " + client, {}});
  journal.note(record.name, fmt::format("connects to n{}", node));
  const auto on_heard = [&journal, &record](const mqtt::Heard& heard) {
    if (heard.kind != mqtt::Kind::publish) return;
    record.arrivals.push_back(arrival_of(heard, journal.now().time, {}));
  };
  const mqtt::Speech speech{/*v5=*/true};
  auto line = std::make_unique<mqtt::Line>(process.environment().network, mqtt_address_of(node),
                                           speech, mqtt::Line::Events{on_heard, [] {}});
  line->send(speech.connect({client, clean, kAbsenteeKeepAlive}));
  return line;
}

}  // namespace weir::sim
