#pragma once

#include "core/client/consumer_link.h"
#include "core/frontends/mqtt/server_context.h"
#include "core/wire/session_store.h"

namespace weir::mqtt {

/// The status at the start of a step's result, or why the step has no result.
inline Result<wire::SessionStoreStatus> status_of(const Result<Decoder*>& result) {
  if (!result) return fail(result.error());
  if ((*result)->at_end()) return fail(client::undecodable_answer());
  wire::SessionStoreStatus status{};
  (**result)(status);
  return status;
}

/// Whether a copy of an effect is stored: by this try, or by an earlier try whose receipt has since
/// been forgotten.
inline bool took_effect(const Copy& copy) {
  const auto* refused = std::get_if<Refused>(&copy.outcome);
  return std::holds_alternative<Stored>(copy.outcome) ||
         (refused != nullptr && refused->error.code == ErrorCode::expired);
}

/// Publishes the wills that the session store has delivered to MQTT's sessions to everyone else:
/// streams, queues and native subscribers.
class WillCarrier {
 public:
  WillCarrier(ServerContext& server_context, NamespaceContext& namespace_context,
              client::ConsumerLink& link);

 private:
  void await();
  void carry(const wire::DueWills& wills);
  void rest();

  NamespaceContext& namespace_context_;
  client::ConsumerLink& link_;
  routing::Retry retry_;
};

}  // namespace weir::mqtt
