#pragma once

#include "core/client/consumer_link.h"
#include "core/frontends/mqtt/server_context.h"
#include "core/wire/session_store.h"

namespace weir::mqtt {

/// The start of a step's result, or why it has none.
inline Result<wire::SessionStoreStatus> status_of(const Result<Decoder*>& result) {
  if (!result) return fail(result.error());
  if ((*result)->at_end()) return fail(client::undecodable_answer());
  wire::SessionStoreStatus status{};
  (**result)(status);
  return status;
}

/// Whether a copy of an effect is stored, now or by an earlier try that its receipt has outlived.
inline bool took_effect(const Copy& copy) {
  const auto* refused = std::get_if<Refused>(&copy.outcome);
  return std::holds_alternative<Stored>(copy.outcome) ||
         (refused != nullptr && refused->error.code == ErrorCode::expired);
}

/// Publishes the wills that a session store has given its sessions, to the streams, queues and
/// native subscribers. Each is an effect, so it is stored once however many front ends try.
class WillCarrier {
 public:
  WillCarrier(ServerContext& server_context, NamespaceContext& namespace_context,
              client::ConsumerLink& link);

 private:
  void await();
  void carry(const wire::DueWills& wills);
  void rest();

  ServerContext& server_context_;
  NamespaceContext& namespace_context_;
  client::ConsumerLink& link_;
  Timer pause_;
};

}  // namespace weir::mqtt
