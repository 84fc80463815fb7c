#include "sim/mqtt/device.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace weir::sim {
namespace {

using namespace std::chrono_literals;
using mqtt::Kind;

constexpr Duration kDeviceTick = 1s;
constexpr std::uint16_t kKeepAliveSeconds = 3;
/// In ticks. The wait for CONNACK is short, so that a CONNECT may arrive after a later one has been
/// answered.
constexpr int kConnackPatience = 2;
constexpr int kServerPatience = 6;

/// Ends the payload of a message that has the properties of `description_of`.
constexpr char kDescribed = '+';

/// The format, content type, response topic, correlation data and a user's property.
std::string description_of(std::string_view token) {
  using mqtt::text, mqtt::u8;
  return u8(0x01) + u8(1) + u8(0x03) + text("text") + u8(0x08) + text("back") + u8(0x09) +
         text(token) + u8(0x26) + text("of") + text(token);
}

std::string token_in(const mqtt::Note& note) {
  return note.payload.substr(0, note.payload.find(':'));
}

std::string marker_topic_of(std::string_view device) {
  return fmt::format("{}marker/{}", kDeviceTopics, device);
}

std::string long_session() {
  return mqtt::u8(0x11) + mqtt::u32(static_cast<std::size_t>(kLongSession.count()));
}

}  // namespace

MqttArrival arrival_of(const mqtt::Heard& heard, Duration time, Duration not_before) {
  MqttArrival arrival{token_in(heard), heard.topic, time, not_before};
  if (const auto left = mqtt::expiry_in(heard.properties)) {
    arrival.expiry = std::chrono::seconds(*left);
  }
  arrival.retained = heard.retain;
  arrival.duplicate = heard.duplicate;
  return arrival;
}

void expect_accepted_packets(const mqtt::Heard& heard) {
  if (heard.code == 0x81 || heard.code == 0x82) {
    throw std::runtime_error("An MQTT server refused a valid packet: " + heard.properties);
  }
}

std::string describe_heard(const mqtt::Heard& heard) {
  return fmt::format("gets {} {} {:#x} {}", to_string(heard.kind), heard.id, heard.code,
                     token_in(heard));
}

MqttPublish& record_publish(Journal& journal, MqttPublish publish) {
  std::deque<MqttPublish>& all = journal.evidence.mqtt.publishes;
  publish.token = fmt::format("d{}", all.size() + 1);
  publish.sent = journal.now();
  return all.emplace_back(std::move(publish));
}

Device::Device(Process& process, Journal& journal, const Plan& plan, DeviceMemory& memory)
    : environment_(process.environment()),
      journal_(journal),
      plan_(plan),
      memory_(memory),
      marker_topic_(marker_topic_of(memory.record.name)),
      tick_(environment_.clock) {
  memory_.running = this;
  reconnect({});
}

Device::~Device() {
  note_end();
  memory_.running = nullptr;
}

void Device::note_end() {
  if (memory_.record.connections.empty()) return;
  Duration& ended = memory_.record.connections.back().ended;
  ended = std::min(ended, journal_.now().time);
}

void Device::die(bool silently) {
  note("dies");
  memory_.record.died = true;
  if (silently && line_) forgotten_.emplace_back(std::move(line_))->forget();
  retire();
}

void Device::come_back() {
  dawdles_until_ = {};
  if (!line_) reconnect({});
}

void Device::retire() {
  note_end();
  pings_.clear();
  withheld_.clear();
  line_.reset();
  connected_ = false;
  tick_.cancel();
}

void Device::reconnect(Duration delay) {
  retire();
  tick_.set(delay, [this] { connect(); });
}

void Device::connect() {
  Rng& rng = memory_.rng;
  const std::string& name = memory_.record.name;
  const NodeId node(1 + rng.below(plan_.all_nodes()));
  mqtt::Hello hello{name, /*clean=*/false, kKeepAliveSeconds, long_session()};
  answered_ = journal_.now().time;
  memory_.record.connections.push_back({answered_});
  if (memory_.receive_maximum > 0) {
    hello.properties += mqtt::u8(0x21) + mqtt::u16(memory_.receive_maximum);
  }
  will_ = nullptr;
  if (memory_.leaves_wills) {
    will_ = &record_publish(journal_,
                            {.topic = fmt::format("{}will/{}", kDeviceTopics, name), .qos = 2});
    will_->connection = memory_.record.connections.size() - 1;
    hello.will = {will_->topic, will_->token, will_->qos};
  }
  note(fmt::format("connects to n{}{}", node, will_ ? " with the will " + will_->token : ""));
  line_ = std::make_unique<mqtt::Line>(
      environment_.network, mqtt_address_of(node), memory_.speech,
      mqtt::Line::Events{[this](const mqtt::Heard& heard) { on_heard(heard); },
                         [this] {
                           note("has lost its connection");
                           reconnect(memory_.rng.between(1ms, 300ms));
                         }});
  line_->send(memory_.speech.connect(hello));
  silence_ = 0;
  tick_.set(kDeviceTick, [this] { tick(); });
}

void Device::tick() {
  if (++silence_ >= (connected_ ? kServerPatience : kConnackPatience)) {
    return leave(memory_.rng.percent(50) ? Exit::silent : Exit::abrupt, {});
  }
  if (connected_) {
    pings_.push_back(journal_.now().time);
    if (pings_.back() >= dawdles_until_) line_->send(std::exchange(withheld_, {}));
    line_->send(mqtt::packet(Kind::pingreq, 0, ""));
  }
  tick_.set(kDeviceTick, [this] { tick(); });
}

void Device::leave(Exit exit, Duration away) {
  if (!line_) return;
  if (exit == Exit::mid_packet) {
    cutting_ = true;
    return;
  }
  note(exit == Exit::polite ? "disconnects" : "gives its connection up");
  if (exit == Exit::polite) {
    // 5.0 repeats the session's expiry.
    const std::string body = mqtt::u8(0) + mqtt::varint(5) + long_session();
    line_->send(mqtt::packet(Kind::disconnect, 0, memory_.speech.v5 ? body : ""));
    if (will_ != nullptr) will_->for_storage = false;
  } else if (exit == Exit::silent) {
    forgotten_.emplace_back(std::move(line_))->forget();
  }
  reconnect(away);
}

void Device::publish(MqttPublish wish, std::size_t padding) {
  if (wish.qos == 0 && !connected_) return;
  wish.publisher = memory_.record.name;
  if (!memory_.speech.v5) wish.expiry = {};
  MqttPublish& record = record_publish(journal_, std::move(wish));
  mqtt::Note note{record.topic, record.token + ':' + std::string(padding, 'x'), record.qos, 0,
                  record.retain};
  if (record.erases) {
    note.payload.clear();
  } else if (memory_.speech.v5 && padding < 100 &&
             journal_.evidence.mqtt.publishes.size() % 3 == 0) {
    note.payload += kDescribed;
    // With a topic alias.
    note.properties = description_of(record.token) + mqtt::u8(0x23) + mqtt::u16(1);
  }
  if (record.expiry != Duration()) {
    note.properties += mqtt::u8(0x02) + mqtt::u32(static_cast<std::size_t>(record.expiry / 1s));
  }
  enqueue(&record, std::move(note));
}

void Device::send_marker() { enqueue(nullptr, {marker_topic_, "marker", 1}); }

void Device::send_live_marker(const std::string& device) {
  enqueue(nullptr, {marker_topic_of(device), "marker:live"});
}

void Device::acknowledge(Kind kind, std::uint16_t id) {
  withheld_ += mqtt::acknowledgement(kind, id);
  if (journal_.now().time >= dawdles_until_) line_->send(std::exchange(withheld_, {}));
}

void Device::enqueue(MqttPublish* record, mqtt::Note note) {
  // Takes the lowest free packet id, so that each id is reused for many messages.
  const auto taken = [&note](const DeviceMemory::Unfinished& each) {
    return each.note.id == note.id;
  };
  for (note.id = 1; std::ranges::any_of(memory_.outbox, taken);) ++note.id;
  DeviceMemory::Unfinished& message = memory_.outbox.emplace_back();
  message = {record, std::move(note)};
  if (connected_) transmit(message);
  if (message.note.qos == 0) memory_.outbox.pop_back();
}

void Device::transmit(DeviceMemory::Unfinished& message) {
  if (message.released) return line_->send(mqtt::acknowledgement(Kind::pubrel, message.note.id));
  std::string bytes = memory_.speech.publish(message.note);
  message.note.duplicate = true;
  if (MqttPublish* record = message.record) {
    if (++record->sends == 1) record->connection = memory_.record.connections.size() - 1;
    note(fmt::format("publishes {} to {} with QoS {} as packet {}", record->token, record->topic,
                     record->qos, message.note.id));
  }
  if (!std::exchange(cutting_, false)) return line_->send(std::move(bytes));
  line_->send(bytes.substr(0, 1 + memory_.rng.below(bytes.size() - 1)));
  leave(Exit::abrupt, {});
}

void Device::on_heard(const mqtt::Heard& heard) {
  silence_ = 0;
  if (heard.kind == Kind::pingresp) {
    answered_ = pings_.at(0);
    return pings_.pop_front();
  }
  note(describe_heard(heard));
  expect_accepted_packets(heard);
  if (heard.kind == Kind::connack) {
    on_welcome(heard);
  } else if (heard.kind == Kind::suback) {
    if (std::ranges::all_of(heard.codes, [](unsigned code) { return code <= 2; })) {
      memory_.record.subscribed = journal_.now();
    } else {
      // This node may not know the queue yet.
      leave(Exit::abrupt, 200ms);
    }
  } else if (heard.kind == Kind::publish) {
    on_publish(heard);
  } else if (heard.kind == Kind::pubrel) {
    memory_.received.erase(heard.id);
    acknowledge(Kind::pubcomp, heard.id);
  } else if (heard.kind != Kind::disconnect) {
    on_acknowledgement(heard);
  }
}

void Device::on_welcome(const mqtt::Heard& heard) {
  if (heard.code != 0) return;
  connected_ = true;
  MqttSubscriber& record = memory_.record;
  record.resumptions.push_back(heard.present);
  record.connections.back().accepted = journal_.now().time;
  if (will_ != nullptr) {
    will_->for_storage = true;
    will_->will_of = record.name;
  }
  if (record.subscribed == kNever) {
    std::vector<mqtt::Wish> wishes{{marker_topic_, 1}};
    for (const std::string& filter : record.filters) wishes.emplace_back(filter, record.qos);
    line_->send(memory_.speech.subscribe(0xffff, wishes));
  }
  for (DeviceMemory::Unfinished& message : memory_.outbox) {
    if (connected_) transmit(message);
  }
}

void Device::on_publish(const mqtt::Heard& heard) {
  if (memory_.speech.v5 && heard.payload.ends_with(kDescribed) &&
      heard.properties.find(description_of(token_in(heard))) == std::string::npos) {
    throw std::runtime_error("An MQTT server lost properties of " + token_in(heard) + ".");
  }
  if (heard.topic == marker_topic_) {
    (heard.qos == 0 ? memory_.live_marker_came : memory_.marker_came) = true;
  } else if (heard.qos < 2 || memory_.received.insert(heard.id).second) {
    MqttSubscriber& record = memory_.record;
    record.arrivals.push_back(arrival_of(heard, journal_.now().time, answered_));
    record.arrivals.back().connection = record.connections.size() - 1;
  }
  if (heard.qos > 0) acknowledge(heard.qos == 1 ? Kind::puback : Kind::pubrec, heard.id);
}

void Device::on_acknowledgement(const mqtt::Heard& heard) {
  const auto message =
      std::ranges::find(memory_.outbox, heard.id, [](const auto& each) { return each.note.id; });
  if (message == memory_.outbox.end()) {
    throw std::runtime_error("An MQTT server acknowledged a packet that was not in flight.");
  }
  const bool accepted = heard.kind != Kind::pubcomp && heard.code < 0x80;
  if (MqttPublish* record = message->record; accepted && record != nullptr) {
    record->for_sessions = true;
    // An erasure has no token by which the stream could be searched for it.
    record->for_storage = !record->erases;
    record->acknowledged = std::min(record->acknowledged, journal_.now());
  }
  if (accepted && heard.kind == Kind::pubrec) {
    message->released = true;
    transmit(*message);
  } else {
    memory_.outbox.erase(message);
  }
  if (accepted && journal_.on_step) journal_.on_step({Aim::acknowledgement});
}

}  // namespace weir::sim
