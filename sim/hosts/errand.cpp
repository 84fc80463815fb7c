#include "sim/hosts/errand.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "core/node/broker.h"
#include "core/wire/dialer.h"

namespace weir::sim {
namespace {

using namespace std::chrono_literals;

constexpr Duration kVisitPatience = 3s;

/// Nothing if the node may take the cluster for one without users.
std::optional<std::size_t> edition_on(const Server& server) {
  if (server.serving() == nullptr) return std::nullopt;
  const catalog::Catalog* catalog = catalog_of(server);
  if (catalog == nullptr || catalog->accounts.empty()) return std::nullopt;
  const auto guest = catalog->accounts.find(kGuest);
  if (guest == catalog->accounts.end()) return 0;
  return std::stoul(guest->second.user.grants.front().namespace_name.substr(kEditionPrefix.size()));
}

/// A node without a catalog serves no client, but might let a peer in. It has a reason to only if
/// the cluster had no users when it last heard.
bool waits_behind_its_gate(const Server& server) {
  if (server.serving() == nullptr || catalog_of(server) != nullptr) return false;
  const node::TrustList& list = server.serving()->broker()->peers().gate().list();
  return list.has_users || list.cluster == ClusterId();
}

std::optional<std::size_t> oldest_edition_now(Stage& stage, const Server* target) {
  if (target != nullptr) return edition_on(*target);
  std::optional<std::size_t> oldest = stage.journal.evidence.access.editions.size();
  for (const Server& server : stage.cluster.servers()) {
    if (server.process() != nullptr) oldest = std::min(oldest, edition_on(server));
  }
  return oldest;
}

}  // namespace

const catalog::Catalog* catalog_of(const Server& server) {
  node::Node* node = server.serving();
  return node != nullptr && node->broker() != nullptr ? node->broker()->catalog() : nullptr;
}

ClientOptions guarded_options(const Stage& stage) {
  return {.servers = stage.cluster.addresses(), .namespace_name = kGuardedNamespace, .timeout = 3s};
}

void Errand::start(Stage& stage, Host& host, std::shared_ptr<const std::uint64_t> boots,
                   std::function<void(Errand&)> body) {
  Process& process = host.spawn();
  const Rng rng =
      stage.world.rng(host.name(), static_cast<std::uint64_t>(stage.world.now().count()));
  process.start(
      [errand = Errand{stage, process, rng, std::move(boots)}, body = std::move(body)]() mutable {
        body(errand);
        errand.stage.world.after({}, [&ended = errand.process] { ended.kill(); });
      });
}

Result<void> Errand::visit(NodeId node, std::function<std::unique_ptr<wire::Handshake>()> handshake,
                           std::optional<wire::RequestBody> request) {
  auto& dialer = process.make<std::optional<wire::Dialer>>();
  auto& patience = process.make<Timer>(process.environment().clock);
  return await<void>([&](const Completion<void>& done) {
    const auto conclude = [&dialer, done](Result<void> outcome) {
      done(std::move(outcome));
      dialer->close({ErrorCode::closed, "the visit is over"});
    };
    const auto welcomed = [&dialer, request, conclude](const wire::Welcome&) {
      if (!request) return conclude({});
      dialer->connection()->send(wire::frame_of(wire::RequestId(1), *request));
    };
    const auto answered = [conclude](const wire::Response& response) {
      const auto* error = std::get_if<Error>(&response.body);
      error != nullptr ? conclude(fail(*error)) : conclude({});
    };
    dialer.emplace(
        process.environment(), stage.cluster.server(node).address(),
        wire::Dialer::Events{welcomed, answered, [done](const Error& why) { done(fail(why)); }});
    dialer->dial(handshake());
    patience.set(kVisitPatience,
                 [conclude] { conclude(fail(ErrorCode::unavailable, "no answer")); });
  });
}

void Errand::attempt(AccessAttempt::Kind kind, std::string subject,
                     const std::function<Result<void>()>& perform, const Server* target) {
  AccessAttempt made{.kind = kind, .subject = std::move(subject), .began = stage.world.now()};
  made.oldest_edition = oldest_edition_now(stage, target);
  const bool gated = target != nullptr && waits_behind_its_gate(*target);
  const std::uint64_t boots_before = *boots;
  const Result<void> outcome = perform();
  made.ended = stage.world.now();
  // It may have got a catalog meanwhile, and that from a node which has not heard of the users.
  if (gated && (waits_behind_its_gate(*target) || edition_on(*target))) made.oldest_edition = 0;
  // A node starts with the catalog that it had stored, which may be older than the one it had.
  if (*boots != boots_before) made.oldest_edition.reset();
  if (outcome) {
    made.answer = AccessAttempt::Answer::served;
  } else if (outcome.error().code == ErrorCode::denied ||
             outcome.error().code == ErrorCode::aborted) {
    made.answer = AccessAttempt::Answer::refused;
  }
  stage.journal.note(process.host().name(),
                     fmt::format("tries: {}; {}", made.subject,
                                 outcome ? "served" : to_string(outcome.error().code)));
  stage.journal.evidence.access.attempts.push_back(std::move(made));
}

bool Errand::pause(Duration longest) {
  process.doze(rng.between(1ms, longest));
  return !stage.faults_over;
}

Server* Errand::pick_server() {
  std::vector<Server*> serving;
  for (Server& server : stage.cluster.servers()) {
    if (server.serving() != nullptr) serving.push_back(&server);
  }
  return serving.empty() ? nullptr : rng.pick(serving);
}

}  // namespace weir::sim
