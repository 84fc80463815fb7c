#include "sim/workloads/access.h"

#include <fmt/format.h>

#include <limits>
#include <utility>

#include "core/client/session.h"

namespace weir::sim {
namespace {

using namespace std::chrono_literals;
using AttemptKind = AccessAttempt::Kind;
using BootCount = std::shared_ptr<const std::uint64_t>;

constexpr const char* kKeyholder = "keyholder";
constexpr const char* kKeyholderPassword = "sesame";
constexpr const char* kHandlerUser = "handler";
constexpr const char* kForgerUser = "forger";

Host& certified_host(Stage& stage, const std::string& host_name, const std::string& user) {
  Host& host = stage.world.add_host(host_name);
  stage.world.fabric().certify(host.id(), user);
  return host;
}

/// Keeps trying, so that no later change can overtake this one. False if the faults end first.
bool add_for_good(Errand& errand, client::Session& session, const wire::AddUser& command) {
  while (!errand.await<void>([&](auto done) { session.admin().order(command, done); })) {
    if (!errand.pause(200ms)) return false;
  }
  return true;
}

/// A login whose password is stretched for just one round. The real client refuses so few rounds,
/// and a sweep has no time for more.
class QuickLogin final : public wire::Handshake {
 public:
  /// Gives the proof in `overheard` if there is one, and otherwise leaves its own there.
  QuickLogin(std::string password, std::optional<wire::Proof>& overheard)
      : Handshake(greeting()), password_(std::move(password)), overheard_(overheard) {}

  void answer(const wire::Challenge& challenge, const std::optional<std::string>& /*certified*/,
              Completion<wire::Proof> done) override {
    if (!overheard_) {
      const std::string secret = stretch_password(password_, stretching());
      overheard_ = {mask_secret(make_verifier(challenge.salt, secret),
                                wire::password_transcript(hello().nonce, challenge.nonce), secret)};
    }
    done(*overheard_);
  }

  static Stretching stretching() { return {kKeyholder, 1}; }

 private:
  static wire::Hello greeting() {
    wire::Hello first = wire::hello();
    first.user = {kKeyholder};
    first.nonce = "the same each time";
    return first;
  }

  std::string password_;
  std::optional<wire::Proof>& overheard_;
};

void try_passwords(Errand& errand) {
  auto& proof = errand.process.make<std::optional<wire::Proof>>();
  const auto log_in_with = [&](AccessAttempt::Kind kind, const char* subject,
                               const char* password) {
    const Server* server = errand.pick_server();
    if (server == nullptr) return;
    const auto handshake = [&] { return std::make_unique<QuickLogin>(password, proof); };
    errand.attempt(
        kind, subject,
        [&] {
          return errand.visit(server->id(), handshake, wire::GetMap{kGuardedNamespace, {}, {}});
        },
        server);
  };
  while (errand.pause(6s)) {
    proof.reset();
    log_in_with(AttemptKind::trespass, "a wrong password was accepted", "barley");
    proof.reset();
    log_in_with(AttemptKind::log_in, "the right password", kKeyholderPassword);
    if (proof)
      log_in_with(AttemptKind::trespass, "a login that had been overheard was accepted again", "");
  }
}

/// The outcome of the one copy.
Result<Stored> stored_copy(const Result<Acknowledgement>& answer) {
  if (!answer) return fail(answer.error());
  if (!answer->copies.empty()) {
    const Outcome& outcome = answer->copies.front().outcome;
    if (const auto* stored = std::get_if<Stored>(&outcome)) return *stored;
    if (const auto* refused = std::get_if<Refused>(&outcome)) return fail(refused->error);
  }
  return fail(ErrorCode::unknown_outcome, "it may have been stored");
}

Result<Stored> send_as_effect(Errand& errand, client::Session& session, wire::Effect effect) {
  effect.consumer = 7;
  return stored_copy(errand.await<Acknowledgement>(
      [&](auto done) { session.publish({.topic = "a/effect"}, done, effect); }));
}

void forge_effects(Errand& errand) {
  auto& session = errand.process.make<client::Session>(errand.process.environment(),
                                                       guarded_options(errand.stage));
  while (errand.pause(6s)) {
    // A node that has not heard of the users yet lets anyone act as any sender.
    const auto knows_users = [](const Server& server) {
      const catalog::Catalog* catalog = catalog_of(server);
      return !server.in_service() ||
             (catalog != nullptr && catalog->accounts.contains(kForgerUser));
    };
    if (!std::ranges::all_of(errand.stage.cluster.servers(), knows_users)) continue;
    static_cast<void>(
        send_as_effect(errand, session, {.generation = std::numeric_limits<std::uint64_t>::max()}));
  }
}

void send_effects(Errand& errand) {
  auto& session = errand.process.make<client::Session>(errand.process.environment(),
                                                       guarded_options(errand.stage));
  for (Offset index; errand.pause(3s); ++index) {
    errand.attempt(AttemptKind::send_effect, "an effect", [&]() -> Result<void> {
      const Result<Stored> stored =
          send_as_effect(errand, session, {.generation = 1, .floor = index, .index = index});
      if (stored) return {};
      const bool repeat = stored.error().code == ErrorCode::expired &&
                          stored.error().message.find("consumer") != std::string::npos;
      return fail(repeat ? ErrorCode::denied : ErrorCode::unavailable, stored.error().message);
    });
  }
}

void act_as_guest(Errand& errand) {
  const std::vector<std::string> topics{"a", "a/x", "a/guest", "a/guest/x", "a/other/x"};
  const std::vector<std::string> filters{"#",   "a/#",   "a/+",       "a/x", "+/x",
                                         "b/x", "a/+/x", "a/guest/#", "+/#"};
  auto& client =
      errand.process.make<Client>(errand.process.environment(), guarded_options(errand.stage));
  const auto ignored = [](const auto&) {};
  while (errand.pause(600ms)) {
    const std::uint64_t choice = errand.rng.next() % 10;
    if (choice < 4) {
      const std::string topic = errand.rng.pick(topics);
      errand.attempt(AttemptKind::publish, topic, [&] {
        return stored_copy(client.publish({.topic = topic}).get()).map(ignored);
      });
    } else if (choice < 6) {
      errand.attempt(AttemptKind::read, kGuardedStream,
                     [&] { return client.offsets(kGuardedStream, 0).map(ignored); });
    } else if (choice < 9) {
      const std::string filter = errand.rng.pick(filters);
      errand.attempt(AttemptKind::subscribe, filter,
                     [&] { return client.subscribe({{filter}}).map(ignored); });
    } else if (errand.rng.percent(50)) {
      errand.attempt(AttemptKind::trespass, "the guest could list them",
                     [&] { return client.users().map(ignored); });
    } else {
      errand.attempt(AttemptKind::trespass, "the guest could make itself an administrator", [&] {
        return client.add_user({.name = "usurper", .grants = {{Right::admin, "*"}}}, std::nullopt);
      });
    }
  }
}

wire::AddUser next_edition(Errand& errand) {
  const std::vector<std::string> filters{"#", "a/#", "a/+", "a/{user}/#", "+/x", "b/#", "a/+/x"};
  std::vector<Edition>& editions = errand.stage.journal.evidence.access.editions;
  Edition edition{errand.stage.world.now()};
  User user{kGuest, kGuardedNamespace};
  user.grants.push_back({Right::consume, fmt::format("{}{}", kEditionPrefix, editions.size() + 1)});
  for (const Right right : {Right::publish, Right::consume}) {
    for (std::uint64_t left = errand.rng.next() % 3; left > 0; --left) {
      const std::string filter = errand.rng.pick(filters);
      user.grants.push_back({right, kGuardedNamespace, filter});
      (right == Right::publish ? edition.publish : edition.consume).push_back(filter);
    }
  }
  editions.push_back(std::move(edition));
  return {std::move(user), std::nullopt};
}

void administer_rights(Errand& errand) {
  Stage& stage = errand.stage;
  auto& session =
      errand.process.make<client::Session>(errand.process.environment(), guarded_options(stage));
  const auto publisher = [](const char* name) {
    return User{name, kGuardedNamespace, {{Right::publish, kGuardedNamespace}}};
  };
  const Stretching once = QuickLogin::stretching();
  const Verifier verifier = make_verifier("salt", stretch_password(kKeyholderPassword, once), once);
  if (!add_for_good(errand, session, {publisher(kKeyholder), verifier}) ||
      !add_for_good(errand, session, {publisher(kHandlerUser), std::nullopt}) ||
      !add_for_good(errand, session, {publisher(kForgerUser), std::nullopt})) {
    return;
  }
  Errand::start(stage, stage.world.add_host(kKeyholder), errand.boots, try_passwords);
  Errand::start(stage, certified_host(stage, kHandlerUser, kHandlerUser), errand.boots,
                send_effects);
  Errand::start(stage, certified_host(stage, kForgerUser, kForgerUser), errand.boots,
                forge_effects);
  Errand::start(stage, certified_host(stage, kGuest, kGuest), errand.boots, act_as_guest);
  while (add_for_good(errand, session, next_edition(errand)) && errand.pause(4s)) {
  }
}

}  // namespace

void start_access_tasks(Stage& stage, const BootCount& boots) {
  Errand::start(stage, certified_host(stage, "warden", kOperatorName), boots, administer_rights);
}

}  // namespace weir::sim
