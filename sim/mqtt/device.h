#pragma once

#include <cstdint>
#include <deque>
#include <list>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "sim/checks/protocols/mqtt_record.h"
#include "sim/hosts/cluster.h"
#include "sim/mqtt/line.h"

namespace weir::sim {

class Device;

/// The expiry of a session that outlasts every run.
inline constexpr std::chrono::seconds kLongSession = std::chrono::days(400);

/// What an MQTT device keeps through a crash: its side of its session.
struct DeviceMemory {
  /// A message whose exchange has not ended.
  struct Unfinished {
    /// Null for the device's own marker.
    MqttPublish* record = nullptr;
    mqtt::Note note;
    /// PUBREC has come.
    bool released = false;
  };

  MqttSubscriber& record;
  Rng rng;
  mqtt::Speech speech;
  /// Zero means that the device names no maximum.
  std::uint16_t receive_maximum = 0;
  bool leaves_wills = false;
  std::list<Unfinished> outbox{};
  /// The ids of QoS 2 that the server has not released.
  std::set<std::uint16_t> received{};
  bool marker_came = false;
  /// Another device's marker of QoS 0 has come.
  bool live_marker_came = false;
  /// Null while the device's process is down.
  Device* running = nullptr;
};

/// An MQTT client with a persistent session. It reconnects to any node, again and again, and
/// resumes as the standards ask. It lives in one process, and works by callbacks.
class Device {
 public:
  /// The ways in which a device may leave a connection.
  enum class Exit : std::uint8_t {
    polite,
    abrupt,
    mid_packet,  ///< Within its next publish.
    silent,      ///< It leaves the connection open, to be taken over.
  };

  Device(Process& process, Journal& journal, const Plan& plan, DeviceMemory& memory);
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  ~Device();

  /// Takes the topic, `qos`, `retain`, `expiry` and `erases` from `wish`. A message of QoS 0 is
  /// dropped unless the device is connected.
  void publish(MqttPublish wish, std::size_t padding);
  /// Publishes a marker to the device itself. Once the marker arrives, so has everything earlier in
  /// the session's own backlog. That says nothing of its groups' backlogs, nor of QoS 0.
  void send_marker();
  void send_live_marker(const std::string& device);
  /// Acknowledges nothing for this long, so that its window fills.
  void dawdle(Duration span) { dawdles_until_ = journal_.now().time + span; }
  /// Ends an absence early.
  void come_back();
  /// Disconnects, and connects again after `away`, most likely to another node.
  void leave(Exit exit, Duration away);
  /// Disconnects for good.
  void retire();
  /// The same without a word, and its session stays.
  void die(bool silently);

 private:
  void connect();
  void tick();
  void on_heard(const mqtt::Heard& heard);
  void on_welcome(const mqtt::Heard& heard);
  void on_publish(const mqtt::Heard& heard);
  void on_acknowledgement(const mqtt::Heard& heard);
  void enqueue(MqttPublish* record, mqtt::Note note);
  void transmit(DeviceMemory::Unfinished& message);
  void acknowledge(mqtt::Kind kind, std::uint16_t id);
  void note_end();
  void reconnect(Duration delay);
  void note(std::string_view what) { journal_.note(memory_.record.name, what); }

  Environment environment_;
  Journal& journal_;
  const Plan& plan_;
  DeviceMemory& memory_;
  std::string marker_topic_;
  std::unique_ptr<mqtt::Line> line_;
  std::vector<std::unique_ptr<mqtt::Line>> forgotten_;
  bool connected_ = false;
  bool cutting_ = false;
  MqttPublish* will_ = nullptr;
  /// Ticks since the device last heard from the server.
  int silence_ = 0;
  /// When each unanswered PINGREQ was sent, and the last answered one or the CONNECT.
  std::deque<Duration> pings_;
  Duration answered_{};
  Duration dawdles_until_{};
  std::string withheld_;
  Timer tick_;
};

/// Enters a publish in the run's evidence, with a token of its own.
MqttPublish& record_publish(Journal& journal, MqttPublish publish);

MqttArrival arrival_of(const mqtt::Heard& heard, Duration time, Duration not_before);
/// Throws if the server says that the client has broken the protocol.
void expect_accepted_packets(const mqtt::Heard& heard);
/// A line for the trace.
std::string describe_heard(const mqtt::Heard& heard);

}  // namespace weir::sim
