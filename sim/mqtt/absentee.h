#pragma once

#include <cstdint>
#include <memory>
#include <set>
#include <string>

#include "sim/hosts/cluster.h"
#include "sim/mqtt/line.h"

namespace weir::sim {

class Absentee;

/// What an absentee keeps through a crash.
struct AbsenteeMemory {
  std::string name;
  Rng rng;
  mqtt::Speech speech{};
  unsigned qos = 1;
  std::chrono::seconds expiry{};
  /// How many more visits it makes before the drain.
  std::uint32_t visits = 0;
  /// Its client id is its name and this number.
  std::uint32_t identity = 0;
  /// Null unless it knows which session the cluster has for that id, if any.
  MqttSubscriber* session = nullptr;
  /// A CONNECT that has had no answer may yet replace the session, unseen.
  bool in_doubt = true;
  /// The session had a connection at this time, or later.
  Duration attached{};
  /// When it last closed a connection.
  Duration left{};
  /// The ids of QoS 2 that the server has not released.
  std::set<std::uint16_t> received{};
  std::uint32_t markers = 0;
  bool draining = false;
  bool drained = false;
  /// Null while its process is down.
  Absentee* running = nullptr;
};

/// An MQTT client that is mostly away. On each visit it resumes its session or starts a clean one,
/// changes its filters, and reads until a marker of its own comes back.
class Absentee {
 public:
  Absentee(Process& process, Journal& journal, const Plan& plan, AbsenteeMemory& memory);
  Absentee(const Absentee&) = delete;
  Absentee& operator=(const Absentee&) = delete;
  ~Absentee() { memory_.running = nullptr; }

  /// Begins its last visit now.
  void drain();

 private:
  void connect();
  void stay_away(Duration span);
  void on_heard(const mqtt::Heard& heard);
  void on_welcome(const mqtt::Heard& heard);
  void change_filters();
  void send_filters();
  void on_filters_answered(const mqtt::Heard& heard);
  void on_publish(const mqtt::Heard& heard);
  void on_marker();
  [[nodiscard]] std::string client_id() const;
  [[nodiscard]] std::string marker_topic() const;
  [[nodiscard]] std::string marker() const;
  void note(std::string_view what) { journal_.note(client_id(), what); }

  Environment environment_;
  Journal& journal_;
  const Plan& plan_;
  AbsenteeMemory& memory_;
  std::unique_ptr<mqtt::Line> line_;
  bool clean_ = false;
  Duration began_{};
  std::uint32_t unanswered_connects_ = 0;
  /// How many of SUBACK and UNSUBACK have yet to come.
  int unanswered_ = 0;
  /// `kNever` until this connection has sent its marker.
  Moment marker_sent_ = kNever;
  Timer timer_;
};

/// Connects with a device's client id, from a host that is another user. It subscribes to nothing,
/// so any message that it gets fails the run.
std::unique_ptr<mqtt::Line> borrow_client_id(Process& process, Journal& journal, NodeId node,
                                             const std::string& client, bool clean);

}  // namespace weir::sim
