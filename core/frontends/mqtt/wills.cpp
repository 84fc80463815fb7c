// Why a will is stored once, even if its client's node is gone: the session store decides that a
// will is due, gives it to MQTT's sessions, numbers it, and keeps it until a front end reports it
// carried. A front end publishes each will as an effect under that number, so a partition drops the
// repeat when another front end tries too. The report is sent only when every copy is stored or
// refused for good, so a crash before then leaves the will for the next front end.

#include "core/frontends/mqtt/wills.h"

#include <algorithm>
#include <array>
#include <memory>

#include "core/frontends/mqtt/namespace_context.h"
#include "core/frontends/mqtt/translate.h"

namespace weir::mqtt {
namespace {

constexpr Duration kCarrierPause = std::chrono::seconds(1);

/// Whether every front end would get the same refusal. Other refusals may concern only this node,
/// as when it has just been removed from the cluster, and then the will must stay for another front
/// end.
bool is_final(const Error& why) {
  constexpr std::array kFinal{ErrorCode::invalid_argument, ErrorCode::not_found,
                              ErrorCode::too_large, ErrorCode::conflict, ErrorCode::incompatible};
  return std::ranges::find(kFinal, why.code) != kFinal.end();
}

/// Whether the copy needs no more tries. A full queue loses the will, or it would hold up every
/// later will.
bool is_settled(const routing::Cluster& cluster, const Copy& copy) {
  if (took_effect(copy)) return true;
  const auto* refused = std::get_if<Refused>(&copy.outcome);
  if (refused == nullptr) return false;
  if (refused->error.code != ErrorCode::overloaded) return is_final(refused->error);
  return cluster.find(wire::DestinationKind::queue, copy.destination) != nullptr;
}

}  // namespace

WillCarrier::WillCarrier(ServerContext& server_context, NamespaceContext& namespace_context,
                         client::ConsumerLink& link)
    : namespace_context_(namespace_context), link_(link), retry_(server_context.environment) {
  await();
}

void WillCarrier::rest() {
  retry_.pause(kCarrierPause, [this] { await(); });
}

void WillCarrier::await() {
  link_.watch<wire::DueWills>(
      encode(wire::SessionStoreQuery(wire::AwaitWills{link_.lease_owner()})), wire::kMaxWait,
      [this](const Result<wire::DueWills>& wills) {
        if (!wills) return rest();
        wills->empty() ? await() : carry(*wills);
      });
}

void WillCarrier::carry(const wire::DueWills& wills) {
  const auto settled = std::make_shared<bool>(true);
  const Callback one_done =
      after_calls(wills.size(), [this, settled, last = wills.rbegin()->first] {
        if (!*settled) return rest();
        namespace_context_.step(wire::WillsCarried{last}, [this](const Result<Decoder*>& result) {
          status_of(result) ? await() : rest();
        });
      });
  for (const auto& [number, encoded] : wills) {
    const wire::Effect effect{.consumer = hash(wire::kSessionStoreName, ~link_.partition().value),
                              .floor = Offset(wills.begin()->first.value),
                              .index = Offset(number.value)};
    namespace_context_.agent().sender.publish(
        message_of(decode<wire::Publication>(encoded).value_or(wire::Publication()).message),
        [this, settled, one_done](const Result<Acknowledgement>& answer) {
          const auto ended = [this](const Copy& copy) {
            return is_settled(namespace_context_.agent().cluster, copy);
          };
          *settled = *settled && (answer ? std::ranges::all_of(answer->copies, ended)
                                         : is_final(answer.error()));
          one_done();
        },
        effect);
  }
}

}  // namespace weir::mqtt
