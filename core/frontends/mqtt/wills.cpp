// Why a will is stored once, even if its client's node is gone: the session store decides that a
// will is due, gives it to MQTT's sessions, numbers it, and keeps it until a front end reports it
// carried. A front end publishes each will as an effect under that number, so a partition drops the
// repeat when another front end tries too. The report is sent only when every copy is stored or
// refused for good, so a crash before then leaves the will for the next front end.

#include <algorithm>
#include <array>
#include <memory>

#include "core/frontends/mqtt/namespace_context.h"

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

void NamespaceContext::await_wills(bool failed) {
  if (failed) return wills_retry_.pause(kCarrierPause, [this] { await_wills(); });
  link_->long_poll<wire::DueWills>(encode(wire::SessionStoreQuery(wire::AwaitWills{lease_owner()})),
                                   wire::kMaxWait, [this](const Result<wire::DueWills>& wills) {
                                     wills && !wills->empty() ? carry(*wills)
                                                              : await_wills(/*failed=*/!wills);
                                   });
}

void NamespaceContext::carry(const wire::DueWills& wills) {
  const auto settled = std::make_shared<bool>(true);
  const Callback one_done =
      after_calls(wills.size(), [this, settled, last = wills.rbegin()->first] {
        if (!*settled) return await_wills(/*failed=*/true);
        step(wire::WillsCarried{last}, [this](const Result<Decoder*>& result) {
          await_wills(/*failed=*/!status_of(result));
        });
      });
  for (const auto& [number, encoded] : wills) {
    const wire::Effect effect{.consumer = hash(wire::kSessionStoreName, ~session_store().value),
                              .floor = Offset(wills.begin()->first.value),
                              .index = Offset(number.value)};
    agent_.sender.publish(
        message_of(decode<wire::Publication>(encoded).value_or(wire::Publication()).message),
        [this, settled, one_done](const Result<Acknowledgement>& answer) {
          const auto ended = [this](const Copy& copy) { return is_settled(agent_.cluster, copy); };
          *settled = *settled && (answer ? std::ranges::all_of(answer->copies, ended)
                                         : is_final(answer.error()));
          one_done();
        },
        effect);
  }
}

}  // namespace weir::mqtt
