#include "core/node/clients/access.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "core/routing/topics.h"
#include "core/wire/queue.h"

namespace weir::node {
namespace {

using Filters = std::vector<std::string>;

std::string personalised(const std::string& filter, const User& user) {
  constexpr std::string_view kLevel = "/{user}/";
  if (filter.find('{') == std::string::npos) return filter;
  std::string padded = "/" + filter + "/";
  for (std::size_t at = padded.find(kLevel); at != std::string::npos;
       at = padded.find(kLevel, at + user.name.size() + 1)) {
    padded.replace(at + 1, kLevel.size() - 2, user.name);
  }
  return padded.substr(1, padded.size() - 2);
}

/// The filters within which the user has `right` in a namespace. An empty `right` stands for any
/// right.
Filters granted(const User& user, std::optional<Right> right, std::string_view namespace_name) {
  Filters filters;
  for (const Grant& grant : user.grants) {
    if ((!right || grant.right == *right || grant.right == Right::admin) &&
        (grant.namespace_name == namespace_name || grant.namespace_name == wire::kAllNamespaces)) {
      filters.push_back(personalised(grant.filter, user));
    }
  }
  return filters;
}

bool within(const Filters& filters, std::string_view inner) {
  return std::ranges::any_of(filters, [inner](const std::string& filter) {
    return filter == "#" || routing::covers(filter, inner);
  });
}

bool within(const Filters& filters, const catalog::Destination& destination) {
  if (!destination.programs.empty()) return within(filters, destination.options.name);
  const auto inside = [&](const std::string& binding) { return within(filters, binding); };
  return std::ranges::all_of(destination.options.bindings, inside) &&
         std::ranges::all_of(destination.unbound, inside);
}

Result<void> require(bool allowed, const User& user, std::string_view action,
                     std::string_view namespace_name) {
  if (allowed) return {};
  return fail(ErrorCode::denied,
              fmt::format("the user '{}' lacks the right {} in the namespace '{}'", user.name,
                          action, namespace_name.substr(0, wire::kMaxNameBytes)));
}

Result<void> require_admin(const User& user, std::string_view namespace_name) {
  return require(!granted(user, Right::admin, namespace_name).empty(), user, "admin",
                 namespace_name);
}

Result<void> require_consume(const User& user, catalog::Owner owner) {
  const std::string& namespace_name = owner.name->namespace_name;
  if (owner.destination->kind == wire::DestinationKind::schedule) {
    return require(within(granted(user, Right::consume, namespace_name), "#"), user,
                   "consume on '#'", namespace_name);
  }
  if (wire::is_brokers_own(owner.destination->kind)) return require_admin(user, namespace_name);
  return require(within(granted(user, Right::consume, namespace_name), *owner.destination), user,
                 fmt::format("consume on all of '{}'", owner.name->name), namespace_name);
}

Result<void> check_steps(const User& user, catalog::Owner owner, const wire::Write& write) {
  if (!wire::from_consumer(write.command) || write.id) {
    return fail(ErrorCode::invalid_argument,
                "only a consumer's command has a holder, and it has no id");
  }
  // Such steps act for any client of MQTT or Kafka. The front ends log in as nodes.
  if (wire::is_brokers_own(owner.destination->kind)) {
    return require_admin(user, owner.name->namespace_name);
  }
  bool administers = false;
  if (owner.destination->kind == wire::DestinationKind::queue) {
    wire::for_each_step<wire::QueueStep>(write.command,
                                         [&administers](const wire::QueueStep& step) {
                                           administers = administers || wire::administers(step);
                                         });
  } else {
    wire::for_each_step<wire::TrackingStep>(
        write.command, [&administers](const wire::TrackingStep& step) {
          const auto* reset = std::get_if<wire::ResetConsumer>(&step);
          administers = administers || (reset != nullptr && !reset->claim) ||
                        std::holds_alternative<wire::DeleteConsumer>(step) ||
                        std::holds_alternative<wire::Trim>(step);
        });
  }
  return administers ? require_admin(user, owner.name->namespace_name)
                     : require_consume(user, owner);
}

Result<void> check_subscribe(const User& user, const wire::Subscribe& request) {
  const Filters filters = granted(user, Right::consume, request.namespace_name);
  for (const std::string& filter : request.filters) {
    if (within(filters, filter)) continue;
    return require(false, user, fmt::format("consume on '{}'", filter.substr(0, 1024)),
                   request.namespace_name);
  }
  return {};
}

/// The client chooses the partition, so a narrowed right must hold it to the stream's bindings too.
Result<void> check_topics(const User& user, const Filters& filters,
                          const wire::DestinationName& name, const catalog::Destination& stream,
                          const Bytes& batch) {
  Decoder decoder(batch);
  do {
    MessageView message;
    decoder(message);
    if (!within(filters, message.topic) || !within(stream.options.bindings, message.topic)) {
      return require(false, user, fmt::format("publish on '{}'", message.topic.substr(0, 1024)),
                     name.namespace_name);
    }
  } while (!decoder.at_end());
  return {};
}

/// Null if the request names no effect.
wire::Effect* effect_of(wire::RequestBody& request) {
  if (auto* write = std::get_if<wire::Write>(&request)) {
    return write->effect ? &*write->effect : nullptr;
  }
  auto* query = std::get_if<wire::Query>(&request);
  auto* asked = query != nullptr ? std::get_if<wire::EffectQuery>(&query->body) : nullptr;
  return asked != nullptr ? &asked->effect : nullptr;
}

/// The client chooses `consumer`, so a hash that could be inverted would let it be anyone.
std::uint64_t owner_of_effect(const User& user, std::uint64_t consumer) {
  return load<std::uint64_t>(sha256(encode_string(std::pair(consumer, user.name))).data()) | 1U;
}

}  // namespace

bool Rights::may_publish(std::string_view topic) const { return within(publish, topic); }

bool Rights::may_store(std::string_view topic, const Filters& bindings) const {
  return std::ranges::find(publish, "#") != publish.end() ||
         (may_publish(topic) && within(bindings, topic));
}

bool Rights::may_consume(std::string_view topic_or_filter) const {
  return within(consume, topic_or_filter);
}

bool sees_names(const User& user, std::string_view namespace_name) {
  return !granted(user, std::nullopt, namespace_name).empty();
}

Result<void> require_publish(const User& user, std::string_view namespace_name,
                             std::string_view topic) {
  if (within(granted(user, Right::publish, namespace_name), topic)) return {};
  return require(false, user, fmt::format("publish on '{}'", topic.substr(0, 1024)),
                 namespace_name);
}

Verifier Access::verifier_of(const std::string& user) const {
  const catalog::Catalog* catalog = view_.catalog().get();
  if (catalog == nullptr || catalog->accounts.empty()) return {};
  const auto account = catalog->accounts.find(user);
  if (account != catalog->accounts.end() && account->second.password) {
    return *account->second.password;
  }
  // The decoy is the same on each node and at each try, as a real verifier is.
  const std::vector<std::string>& secrets = catalog->keyring.secrets;
  const std::string key = secrets.empty() ? encode_string(catalog->founders) : secrets.front();
  return {hmac(key, "decoy:" + user).substr(0, kNonceBytes), sha256(key),
          new_stretching(catalog->cluster, user)};
}

Result<void> Access::check_guest(const Credentials& credentials, bool admit_anonymous) const {
  if (credentials.node) {
    if (credentials.login->user.empty()) return {};
    return fail(ErrorCode::unavailable, "the node does not know the cluster's users yet");
  }
  if (!credentials.certified) {
    if (admit_anonymous) return {};
    return fail(ErrorCode::denied, "no user is defined yet, so a client needs a certificate");
  }
  const std::string& name = *credentials.certified;
  if (!name.starts_with(wire::kNodeNamePrefix) ||
      std::ranges::none_of(view_.catalog()->removed,
                           [&name](NodeId node) { return name == wire::certified_name(node); })) {
    return {};
  }
  return fail(ErrorCode::denied,
              fmt::format("the certificate names '{}', which has been removed", name));
}

Result<void> Access::check_first_user(const wire::RequestBody& request) const {
  const auto* write = std::get_if<wire::Write>(&request);
  if (write == nullptr || write->route.partition != kCatalogPartition) return {};
  const auto command = decode<wire::AdminCommand>(write->command);
  if (!command || !(std::holds_alternative<wire::AddUser>(*command) ||
                    std::holds_alternative<wire::AddUsers>(*command))) {
    return {};
  }
  const catalog::Catalog& catalog = *view_.catalog();
  for (const auto& [id, node] : catalog.nodes) {
    if (id == config_.id || node.profile.member.incarnation == Incarnation()) continue;
    const Peers::Heard* heard = peers_.heard(id);
    if (heard != nullptr && peers_.reaches(id) && catalog.keyring.keys.contains(id) &&
        catalog.current(heard->identity->profile.member)) {
      continue;
    }
    return fail(ErrorCode::unavailable,
                fmt::format("every node must learn of the first user, and node {} is not up; start "
                            "it or remove it",
                            id));
  }
  return {};
}

Result<Rights> Access::rights_of(const Credentials& credentials, bool admit_anonymous) const {
  Result<Rights> rights = Rights{{}, User().home, {"#"}, {"#"}, /*admin=*/true};
  if (!view_.catalog()->accounts.empty()) {
    rights = identify(credentials).map([](const User* user) {
      return Rights{user->name, user->home, granted(*user, Right::publish, user->home),
                    granted(*user, Right::consume, user->home),
                    !granted(*user, Right::admin, user->home).empty()};
    });
  } else if (const Result<void> guest = check_guest(credentials, admit_anonymous); !guest) {
    rights = fail(guest.error());
  }
  if (rights && rights->publish.empty() && rights->consume.empty()) {
    rights = fail(ErrorCode::denied, fmt::format("the user '{}' has no right in the namespace '{}'",
                                                 rights->user, rights->home));
  }
  return rights || view_.fresh() ? rights : fail(view_.unready());
}

Result<const User*> Access::admit(const Credentials& credentials, bool admit_anonymous) const {
  const Result<const User*> user =
      view_.catalog()->accounts.empty()
          ? check_guest(credentials, admit_anonymous).map([]() -> const User* { return nullptr; })
          : identify(credentials);
  return user || view_.fresh() ? user : fail(view_.unready());
}

Result<void> Access::check_reading(const Rights& rights, wire::DestinationKind kind,
                                   const std::string& name) const {
  const auto& destinations = view_.catalog()->destinations;
  const auto found = destinations.find({rights.home, name});
  if (found == destinations.end() || found->second.kind != kind) {
    return fail(routing::no_such_destination(kind, rights.home, name));
  }
  return require(within(rights.consume, found->second), {rights.user},
                 fmt::format("consume on all of '{}'", name), rights.home);
}

Result<const User*> Access::identify(const Credentials& credentials) const {
  const auto& accounts = view_.catalog()->accounts;
  const std::optional<UserLogin>& login = credentials.login;
  if (credentials.node) {
    if (const auto account = accounts.find(login->user); account != accounts.end())
      return &account->second.user;
    return fail(ErrorCode::denied, login->user.empty() ? "this cluster has users now; log in"
                                                       : "the node does not know the user");
  }
  if (login && !login->secret.empty()) {
    const auto account = accounts.find(login->user);
    if (account != accounts.end() && account->second.password &&
        (login->scram ? same_secret(sha256(login->secret), account->second.password->stored_key)
                      : verifies(*account->second.password, login->secret))) {
      return &account->second.user;
    }
    // Which of the causes it is would tell a stranger about the user.
    return fail(ErrorCode::denied,
                login->scram ? "the user or the password is wrong, or SCRAM cannot prove the "
                               "password, since it was generated, or set by version 0.1"
                             : "the user or the password is wrong");
  }
  if (!credentials.certified) {
    return fail(ErrorCode::denied,
                "this cluster has users; give a user and a password, or a certificate");
  }
  const std::string& name = *credentials.certified;
  if (login && login->user != name) {
    return fail(
        ErrorCode::denied,
        fmt::format("the certificate names '{}', and no password is given for another user", name));
  }
  if (const auto account = accounts.find(name); account != accounts.end()) {
    return &account->second.user;
  }
  return fail(ErrorCode::denied, fmt::format("the certificate names '{}', which is no user", name));
}

Result<void> Access::check(const Credentials& credentials, wire::RequestBody& request) const {
  if (credentials.node) {
    // A front end has judged its clients itself. Its node may be newer than this one's catalog.
    const Result<void> trusted = peers_.gate().judge(*credentials.node);
    if (!trusted) return fail(ErrorCode::unavailable, trusted.error().message);
    if (credentials.may_do_anything()) return {};
  }
  wire::Effect* effect = effect_of(request);
  if (effect != nullptr) effect->owner = 0;
  auto* write = std::get_if<wire::Write>(&request);
  if (write != nullptr) write->topics.reset();
  auto* get_map = std::get_if<wire::GetMap>(&request);
  if (view_.catalog()->accounts.empty()) {
    if (get_map != nullptr && get_map->namespace_name.empty())
      get_map->namespace_name = User().home;
    return check_guest(credentials, config_.admit_anonymous).and_then([&] {
      return check_first_user(request);
    });
  }
  const Result<const User*> identified = identify(credentials);
  if (!identified) return fail(identified.error());
  const User& user = **identified;
  if (effect != nullptr) effect->owner = owner_of_effect(user, effect->consumer);
  if (get_map != nullptr) {
    std::string& name = get_map->namespace_name;
    if (name.empty()) name = user.home;
    return require(sees_names(user, name), user, "publish, consume or admin", name);
  }
  if (write != nullptr) return check_write(user, *write);
  if (const auto* query = std::get_if<wire::Query>(&request)) return check_query(user, *query);
  if (const auto* subscribe = std::get_if<wire::Subscribe>(&request)) {
    return check_subscribe(user, *subscribe);
  }
  if (std::holds_alternative<wire::GetUsers>(request) ||
      std::holds_alternative<wire::GetCopy>(request)) {
    return require_admin(user, wire::kAllNamespaces);
  }
  return {};
}

std::vector<std::uint32_t> Access::forbidden(const Credentials& credentials,
                                             const wire::LiveBatch& batch) const {
  std::vector<std::uint32_t> places;
  if (view_.catalog()->accounts.empty() || credentials.may_do_anything()) return places;
  const Filters filters =
      granted(*identify(credentials).value(), Right::publish, batch.namespace_name);
  Decoder decoder(batch.messages);
  for (std::uint32_t place = 0; !decoder.at_end(); ++place) {
    MessageView message;
    decoder(message);
    if (!within(filters, message.topic)) places.push_back(place);
  }
  return places;
}

Result<catalog::Owner> Access::owner_of(PartitionId partition) const {
  if (const catalog::Owner* owner = view_.owner_of(partition)) return *owner;
  return fail(ErrorCode::unavailable, "the node does not know that partition");
}

Result<void> Access::check_write(const User& user, wire::Write& write) const {
  if (write.route.partition == kCatalogPartition) {
    std::optional<wire::AdminCommand> command = decode<wire::AdminCommand>(write.command);
    const auto* removal = command ? std::get_if<wire::RemoveUser>(&*command) : nullptr;
    if (removal != nullptr && !removal->spares_last) {
      return fail(ErrorCode::invalid_argument, "the removal of a user must spare the last one");
    }
    const std::string* name = command ? wire::namespace_of(*command) : nullptr;
    if (command && (std::holds_alternative<wire::OpenLogs>(*command) ||
                    std::holds_alternative<wire::OpenSchedule>(*command))) {
      return require(sees_names(user, *name), user, "publish, consume or admin", *name);
    }
    return require_admin(user, name != nullptr ? *name : wire::kAllNamespaces);
  }
  return owner_of(write.route.partition).and_then([&](catalog::Owner owner) -> Result<void> {
    if (wire::from_consumer(write.command) || write.lease_owner)
      return check_steps(user, owner, write);
    const std::string& namespace_name = owner.name->namespace_name;
    const Filters filters = granted(user, Right::publish, namespace_name);
    if (std::ranges::find(filters, "#") != filters.end()) return {};
    if (owner.destination->kind == wire::DestinationKind::schedule) {
      write.topics = filters;
      return require(!filters.empty(), user, "publish", namespace_name);
    }
    if (write.withdraw && !filters.empty()) return {};  // A withdrawal stores nothing.
    if (write.bindings > view_.catalog()->bindings) {
      return fail(ErrorCode::unavailable, "the node does not know the latest bindings yet");
    }
    if (owner.destination->programs.empty()) {
      return check_topics(user, filters, *owner.name, *owner.destination, write.command);
    }
    return require(within(filters, *owner.destination), user,
                   fmt::format("publish on '{}'", owner.name->name), namespace_name);
  });
}

Result<void> Access::check_query(const User& user, const wire::Query& query) const {
  // Every writer needs the time, which reveals nothing. The write itself is judged.
  if (std::holds_alternative<wire::TimeQuery>(query.body) && !query.lease_owner) return {};
  // The catalog's machine answers with its version alone, which every map has too.
  if (query.route.partition == kCatalogPartition && std::holds_alternative<Bytes>(query.body) &&
      !query.lease_owner)
    return {};
  if (query.route.partition == kCatalogPartition) return require_admin(user, wire::kAllNamespaces);
  return owner_of(query.route.partition).and_then([&](catalog::Owner owner) {
    return require_consume(user, owner);
  });
}

}  // namespace weir::node
