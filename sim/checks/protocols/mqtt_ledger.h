#pragma once

// What the checks of MQTT share: who reads what, and what each reader is owed.

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "sim/checks/judge.h"

namespace weir::sim {

/// Those who share the messages of some filters.
struct Readership {
  enum class Kind : std::uint8_t { session, group, workers, stream };

  Kind kind = Kind::session;
  std::string name;
  std::vector<std::string> filters{};
  std::vector<const MqttSubscriber*> members{};

  /// Whether it reads from the session store, where messages expire.
  [[nodiscard]] bool uses_sessions() const { return kind == Kind::session || kind == Kind::group; }
  [[nodiscard]] bool promised(const MqttPublish& publish) const {
    return uses_sessions() ? publish.for_sessions : publish.for_storage;
  }
};

class MqttLedger {
 public:
  explicit MqttLedger(const Evidence& all);
  MqttLedger(const MqttLedger&) = delete;
  MqttLedger& operator=(const MqttLedger&) = delete;

  /// Null if nobody published it.
  [[nodiscard]] const MqttPublish* find(std::string_view token) const;
  /// Its place among the publishes.
  [[nodiscard]] std::size_t place(std::string_view token) const { return places_.at(token); }
  /// The first message that these readers are owed and have not got, or null.
  [[nodiscard]] const MqttPublish* first_missing(const Readership& readers) const;
  /// Whether no fault can have disturbed a connection between these times.
  [[nodiscard]] bool calm(Duration from, Duration to) const;
  /// The most by which a node's measure of a message's age can differ from the true age.
  [[nodiscard]] Duration age_error() const;

  const Evidence& evidence;
  const MqttRecord& record;
  std::vector<Readership> readerships;

 private:
  [[nodiscard]] bool is_owed(const Readership& readers, const MqttPublish& publish) const;
  [[nodiscard]] bool is_owed_to_session(const Readership& readers,
                                        const MqttPublish& publish) const;
  [[nodiscard]] bool is_owed_to_group(const Readership& readers, const MqttPublish& publish) const;
  [[nodiscard]] bool outlives(const MqttPublish& publish, Duration time) const;

  std::map<std::string_view, std::size_t> places_;
  /// The stream, as a subscriber of everything.
  MqttSubscriber stream_{"the stream", {"#"}, 2};
};

/// The parts of `check_mqtt`. Each may assume that every arrival was published.
void check_mqtt_expiry(const MqttLedger& ledger, Judge& judge);
void check_mqtt_order(const MqttLedger& ledger, Judge& judge);
void check_mqtt_retained(const MqttLedger& ledger, Judge& judge);

/// Whether the front end had this connection until `time`, and the session store agreed.
bool surely_lasted(const MqttLedger& ledger, const MqttConnection& connection, Duration time);

}  // namespace weir::sim
