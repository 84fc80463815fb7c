#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <utility>

#include "core/machines/catalog/changes.h"
#include "core/routing/topics.h"

namespace weir::catalog {
namespace {

constexpr std::size_t kMaxGrants = 256;
/// A device with two rights takes about 250 bytes.
constexpr std::size_t kMaxAccountBytes = std::size_t{64} << 20U;
constexpr std::size_t kMaxAccountBytesOfVersion1 = std::size_t{16} << 20U;

bool has_other_administrator(const Catalog& catalog, const std::string& name) {
  return std::ranges::any_of(catalog.accounts, [&name](const auto& account) {
    return account.first != name && is_administrator(account.second.user);
  });
}

Result<void> check_grant(const Grant& grant) {
  if (grant.right > Right::admin) return fail(ErrorCode::invalid_argument, "a right is unknown");
  if (grant.right == Right::admin && grant.filter != "#") {
    return fail(ErrorCode::invalid_argument, "a filter cannot narrow the right admin");
  }
  return routing::check_name("namespace", grant.namespace_name).and_then([&grant] {
    return routing::check_filter(grant.filter);
  });
}

tl::unexpected<Error> lockout() {
  return fail(ErrorCode::invalid_argument,
              "while there are users, one must have the right admin on all namespaces");
}

Result<void> check_room(const Catalog& catalog, std::size_t bytes) {
  // A log of version 1 must be applied again just as it was the first time.
  const std::size_t limit =
      catalog.receipts_may_last ? kMaxAccountBytes : kMaxAccountBytesOfVersion1;
  if (bytes <= limit) return {};
  return fail(ErrorCode::too_large,
              fmt::format("the users would be over their limit of {} bytes", limit));
}

}  // namespace

bool is_administrator(const User& user) {
  return std::ranges::any_of(user.grants, [](const Grant& grant) {
    return grant.right == Right::admin && grant.namespace_name == wire::kAllNamespaces;
  });
}

Result<void> check_user(const User& user) {
  if (Result<void> valid = routing::check_name("user's name", user.name); !valid) return valid;
  // The name stands for one level of a filter, and shares certificates' names with the nodes.
  if (user.name.find_first_of("/+#") != std::string::npos ||
      user.name.starts_with(wire::kNodeNamePrefix)) {
    return fail(ErrorCode::invalid_argument,
                fmt::format("a user's name may not hold /, + or #, or start with '{}'",
                            wire::kNodeNamePrefix));
  }
  if (user.grants.size() > kMaxGrants) {
    return fail(ErrorCode::too_large, fmt::format("a user has at most {} rights", kMaxGrants));
  }
  for (const Grant& grant : user.grants) {
    if (Result<void> valid = check_grant(grant); !valid) return valid;
  }
  return routing::check_name("home namespace", user.home);
}

Result<void> change(Catalog& catalog, const wire::AddUser& command) {
  const User& user = command.user;
  if (Result<void> valid = check_user(user); !valid) return valid;
  if (!is_administrator(user) && !has_other_administrator(catalog, user.name)) return lockout();
  return check_room(catalog, encode(catalog.accounts).size() + encode(command).size()).map([&] {
    catalog.accounts[user.name] = {user, command.password};
  });
}

Result<void> change(Catalog& catalog, const wire::AddUsers& command) {
  std::map<std::string, Account> added;
  std::size_t replaced_bytes = 0;
  for (const wire::AddUsers::Entry& entry : command.entries) {
    const std::string& name = entry.user.name;
    if (const Result<void> valid = check_user(entry.user); !valid) {
      return fail(valid.error().code,
                  fmt::format("the user '{}': {}", name.substr(0, wire::kMaxNameBytes),
                              valid.error().message));
    }
    const auto old = catalog.accounts.find(name);
    const bool exists = old != catalog.accounts.end();
    if (entry.keeps_password && !exists) {
      return fail(ErrorCode::not_found,
                  fmt::format("there is no user '{}' whose password could be kept", name));
    }
    Account account{entry.user, entry.keeps_password ? old->second.password : entry.password};
    if (!added.emplace(name, std::move(account)).second) {
      return fail(ErrorCode::invalid_argument, fmt::format("the user '{}' is named twice", name));
    }
    if (exists) replaced_bytes += name.size() + encode(old->second).size();
  }
  const auto administers = [](const auto& each) { return is_administrator(each.second.user); };
  if (std::ranges::none_of(added, administers) &&
      std::ranges::none_of(catalog.accounts, [&](const auto& each) {
        return administers(each) && !added.contains(each.first);
      })) {
    return lockout();
  }
  const std::size_t bytes = encode(catalog.accounts).size() + encode(added).size() - replaced_bytes;
  return check_room(catalog, bytes).map([&] {
    for (auto& [name, account] : added) catalog.accounts[name] = std::move(account);
  });
}

Result<void> change(Catalog& catalog, const wire::RemoveUser& command) {
  if (!catalog.accounts.contains(command.name)) {
    return fail(ErrorCode::not_found, fmt::format("there is no user '{}'", command.name));
  }
  if (catalog.accounts.size() == 1 && command.spares_last) {
    return fail(ErrorCode::invalid_argument,
                fmt::format("'{}' is the last user, and access control stays on once it is on; add "
                            "another administrator first",
                            command.name));
  }
  if (catalog.accounts.size() > 1 && !has_other_administrator(catalog, command.name)) {
    return lockout();
  }
  catalog.accounts.erase(command.name);
  return {};
}

}  // namespace weir::catalog
