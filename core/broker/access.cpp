#include "core/broker/access.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "core/routing/topics.h"
#include "core/wire/queue.h"

namespace weir::broker {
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

/// The filters within which the user has the right, or with none any right, in a namespace.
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
  if (wire::is_front_ends(owner.destination->kind)) return require_admin(user, namespace_name);
  return require(within(granted(user, Right::consume, namespace_name), *owner.destination), user,
                 fmt::format("consume on all of '{}'", owner.name->name), namespace_name);
}

Result<void> check_steps(const User& user, catalog::Owner owner, const wire::Write& write) {
  if (!wire::from_consumer(write.command) || write.id) {
    return fail(ErrorCode::invalid_argument,
                "only a consumer's command has a holder, and it has no id");
  }
  bool administers = false;
  if (owner.destination->kind == wire::DestinationKind::queue) {
    wire::for_each_step<wire::QueueStep>(
        write.command, [&administers](const wire::QueueStep& step) {
          administers = administers || std::holds_alternative<wire::Purge>(step);
        });
  } else {
    wire::for_each_step<wire::TrackingStep>(
        write.command, [&administers](const wire::TrackingStep& step) {
          const auto* reset = std::get_if<wire::ResetConsumer>(&step);
          administers = administers || (reset != nullptr && !reset->claim) ||
                        std::holds_alternative<wire::DeleteConsumer>(step);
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
    wire::MessageView message;
    decoder(message);
    if (!within(filters, message.topic) || !within(stream.options.bindings, message.topic)) {
      return require(false, user, fmt::format("publish on '{}'", message.topic.substr(0, 1024)),
                     name.namespace_name);
    }
  } while (!decoder.at_end());
  return {};
}

tl::unexpected<Error> needs_certificate() {
  return fail(ErrorCode::denied, "no user is defined yet, so a client needs a certificate");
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

wire::Login login_of(Member node) { return {wire::certified_name(node.node), encode_string(node)}; }

bool Access::is_node(const Credentials& credentials) const {
  const std::optional<wire::Login>& login = credentials.login;
  if (!login || !login->user.starts_with(wire::kNodeNamePrefix)) return false;
  if (config_.peers_prove_identity) return credentials.certified == login->user;
  const std::optional<Member> node = decode<Member>(Bytes(login->secret));
  return node && node->incarnation != Incarnation() && view_.catalog()->current(*node);
}

Result<Rights> Access::rights_of(const Credentials& credentials, bool admit_anonymous) const {
  Result<Rights> rights = Rights{{}, User().home, {"#"}, {"#"}, /*admin=*/true};
  if (!view_.catalog()->accounts.empty()) {
    rights = identify(credentials).map([](const User* user) {
      return Rights{user->name, user->home, granted(*user, Right::publish, user->home),
                    granted(*user, Right::consume, user->home),
                    !granted(*user, Right::admin, user->home).empty()};
    });
  } else if (!admit_anonymous && !credentials.certified) {
    rights = needs_certificate();
  }
  if (rights && rights->publish.empty() && rights->consume.empty()) {
    rights = fail(ErrorCode::denied, fmt::format("the user '{}' has no right in the namespace '{}'",
                                                 rights->user, rights->home));
  }
  return rights || view_.fresh() ? rights : fail(view_.unready());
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
  const std::optional<wire::Login>& login = credentials.login;
  if (login && !login->secret.empty()) {
    const auto account = accounts.find(login->user);
    if (account != accounts.end() && account->second.password &&
        verifies(*account->second.password, login->secret)) {
      return &account->second.user;
    }
    return fail(ErrorCode::denied, "the user or the password is wrong");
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
  if (is_node(credentials)) return {};
  auto* get_map = std::get_if<wire::GetMap>(&request);
  if (view_.catalog()->accounts.empty()) {
    if (get_map != nullptr && get_map->namespace_name.empty())
      get_map->namespace_name = User().home;
    if (config_.admit_anonymous || credentials.certified) return {};
    return needs_certificate();
  }
  const Result<const User*> identified = identify(credentials);
  if (!identified) return fail(identified.error());
  const User& user = **identified;
  if (get_map != nullptr) {
    std::string& name = get_map->namespace_name;
    if (name.empty()) name = user.home;
    return require(!granted(user, std::nullopt, name).empty(), user, "publish, consume or admin",
                   name);
  }
  if (const auto* write = std::get_if<wire::Write>(&request)) return check_write(user, *write);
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
                                             const wire::Feed& feed) const {
  std::vector<std::uint32_t> places;
  if (view_.catalog()->accounts.empty() || is_node(credentials)) return places;
  const Filters filters =
      granted(*identify(credentials).value(), Right::publish, feed.namespace_name);
  Decoder decoder(feed.messages);
  for (std::uint32_t place = 0; !decoder.at_end(); ++place) {
    wire::MessageView message;
    decoder(message);
    if (!within(filters, message.topic)) places.push_back(place);
  }
  return places;
}

Result<catalog::Owner> Access::owner_of(PartitionId partition) const {
  if (const catalog::Owner* owner = view_.owner_of(partition)) return *owner;
  return fail(ErrorCode::unavailable, "the node does not know that partition");
}

Result<void> Access::check_write(const User& user, const wire::Write& write) const {
  if (write.route.partition == kCatalogPartition) {
    std::optional<wire::AdminCommand> command = decode<wire::AdminCommand>(write.command);
    const std::string* name = command ? wire::namespace_of(*command) : nullptr;
    if (command && std::holds_alternative<wire::OpenLogs>(*command)) {
      return require(!granted(user, std::nullopt, *name).empty(), user, "publish, consume or admin",
                     *name);
    }
    return require_admin(user, name != nullptr ? *name : wire::kAllNamespaces);
  }
  return owner_of(write.route.partition).and_then([&](catalog::Owner owner) -> Result<void> {
    if (wire::from_consumer(write.command) || write.holder) return check_steps(user, owner, write);
    const std::string& namespace_name = owner.name->namespace_name;
    const Filters filters = granted(user, Right::publish, namespace_name);
    if (std::ranges::find(filters, "#") != filters.end()) return {};
    if (write.withdraw && !filters.empty()) return {};  // It stores nothing.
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
  // Every writer needs the time, and it tells nothing. The write itself is judged.
  if (std::holds_alternative<wire::TimeQuery>(query.body) && !query.holder) return {};
  // The catalog's machine answers with its version alone, which every map has too.
  if (query.route.partition == kCatalogPartition && std::holds_alternative<Bytes>(query.body) &&
      !query.holder)
    return {};
  if (query.route.partition == kCatalogPartition) return require_admin(user, wire::kAllNamespaces);
  return owner_of(query.route.partition).and_then([&](catalog::Owner owner) {
    return require_consume(user, owner);
  });
}

}  // namespace weir::broker
