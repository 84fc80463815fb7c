#pragma once

// The file that `weir user import` reads (docs/security.md).

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "weir/result.h"
#include "weir/users.h"

namespace weir::cli {

/// One user of the file. At most one of the fields about its password is set.
struct UserLine {
  /// From 1.
  std::size_t number = 0;
  User user;
  std::optional<std::string> password{};
  bool generate_password = false;
  std::optional<bool> has_password{};
};

/// Gives each grant without a namespace the user's home.
User with_home_grants(User user);

/// `text` has line feeds only. `defaults` has the home and the grants of a line that gives none.
/// Every user is valid, and is named once. An error begins with "line N: ".
Result<std::vector<UserLine>> parse_user_file(std::string_view text, const User& defaults);

}  // namespace weir::cli
