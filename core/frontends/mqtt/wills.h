#pragma once

#include "core/client/consumer_link.h"
#include "core/frontends/mqtt/house.h"
#include "core/wire/hub.h"

namespace weir::mqtt {

/// The start of a step's result, or why it has none.
inline Result<wire::HubStatus> status_of(const Result<Decoder*>& result) {
  if (!result) return fail(result.error());
  if ((*result)->at_end()) return fail(client::undecodable_answer());
  wire::HubStatus status{};
  (**result)(status);
  return status;
}

/// Whether a copy of an effect is stored, now or by an earlier try that its receipt has outlived.
inline bool took_effect(const Copy& copy) {
  const auto* refused = std::get_if<Refused>(&copy.outcome);
  return std::holds_alternative<Stored>(copy.outcome) ||
         (refused != nullptr && refused->error.code == ErrorCode::expired);
}

/// Publishes the wills that a hub has given its sessions, to the streams, queues and native
/// subscribers. Each is an effect, so it is stored once however many front ends try.
class WillCarrier {
 public:
  WillCarrier(House& house, Realm& realm, client::ConsumerLink& link);

 private:
  void await();
  void carry(const wire::DueWills& wills);
  void rest();

  House& house_;
  Realm& realm_;
  client::ConsumerLink& link_;
  Timer pause_;
};

}  // namespace weir::mqtt
