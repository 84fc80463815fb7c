#include <fmt/core.h>

#include <algorithm>

#include "core/machines/catalog/changes.h"
#include "core/routing/topics.h"

namespace weir::catalog {
namespace {

constexpr std::size_t kMaxGrants = 256;
constexpr std::size_t kMaxAccountBytes = std::size_t{16} << 20U;

bool is_administrator(const User& user) {
  return std::ranges::any_of(user.grants, [](const Grant& grant) {
    return grant.right == Right::admin && grant.namespace_name == wire::kAllNamespaces;
  });
}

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

tl::unexpected<Error> lockout() {
  return fail(ErrorCode::invalid_argument,
              "while there are users, one must have the right admin on all namespaces");
}

}  // namespace

Result<void> change(Catalog& catalog, const wire::AddUser& command) {
  const User& user = command.user;
  if (Result<void> valid = check_user(user); !valid) return valid;
  if (!is_administrator(user) && !has_other_administrator(catalog, user.name)) return lockout();
  if (encode(catalog.accounts).size() + encode(command).size() > kMaxAccountBytes) {
    return fail(ErrorCode::too_large,
                fmt::format("the users would be over their limit of {} bytes", kMaxAccountBytes));
  }
  catalog.accounts[user.name] = {user, command.password};
  return {};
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
