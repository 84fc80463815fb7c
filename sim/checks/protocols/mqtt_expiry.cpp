// An expired message is never sent, and any other goes out with the time that it has left.
//
// A message is stamped between its first sending and its acknowledgement, and is written to a
// subscriber between the arrival's `not_before` and its `time`. That bounds its true age.

#include <algorithm>

#include "sim/checks/protocols/mqtt_ledger.h"
#include "sim/plan/duration.h"

namespace weir::sim {
namespace {

void check_age(const MqttLedger& ledger, const MqttSubscriber& subscriber,
               const MqttArrival& arrival, Judge& judge) {
  using std::chrono::seconds;
  const MqttPublish& publish = *ledger.find(arrival.token);
  if (publish.expiry == Duration()) return;
  const Duration least_age =
      arrival.not_before - std::min(arrival.not_before, publish.acknowledged.time);
  const Duration most_left = publish.expiry - least_age + ledger.age_error();
  const Duration least_left =
      publish.expiry - (arrival.time - publish.sent.time) - ledger.age_error();
  judge.expect(most_left >= Duration(), {}, "{} reached {} at {}, and had expired before {}.",
               publish.token, subscriber.name, format_time(arrival.time),
               format_time(arrival.not_before));
  if (!subscriber.v5) return;
  judge.expect(arrival.expiry.has_value(), {}, "{} reached {} without its expiry.", publish.token,
               subscriber.name);
  judge.expect(*arrival.expiry <= std::chrono::ceil<seconds>(most_left) &&
                   *arrival.expiry >= std::chrono::floor<seconds>(least_left),
               {}, "{} reached {} at {} with an expiry of {}, which is not the time it had left.",
               publish.token, subscriber.name, format_time(arrival.time),
               format_time(*arrival.expiry));
}

}  // namespace

void check_mqtt_expiry(const MqttLedger& ledger, Judge& judge) {
  for (const MqttSubscriber& subscriber : ledger.record.subscribers) {
    for (const MqttArrival& arrival : subscriber.arrivals) {
      // A queue knows nothing of expiry.
      if (arrival.topic != kDeviceJobs) check_age(ledger, subscriber, arrival, judge);
    }
  }
}

}  // namespace weir::sim
