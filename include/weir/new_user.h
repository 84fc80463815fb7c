#pragma once

/// \file
/// What `Client::add_users` takes (docs/security.md).

#include <string>
#include <utility>
#include <variant>

#include "weir/users.h"

namespace weir {

class Client;

/// A password from `Client::generate_passwords`. It has 130 random bits, so it needs no slow hash,
/// and a node checks it in microseconds. Save it before you add its user: the cluster cannot tell
/// it to you.
class GeneratedPassword {
 public:
  /// What the user logs in with.
  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  friend Client;
  explicit GeneratedPassword(std::string text) : text_(std::move(text)) {}

  std::string text_;
};

/// The user logs in only with a certificate.
struct NoPassword {};

/// The user exists, and its password stays as it is.
struct KeepPassword {};

/// A user to add or replace.
struct NewUser {
  User user;
  /// A string is a chosen password, which takes a fifth of a second to hash.
  std::variant<NoPassword, KeepPassword, GeneratedPassword, std::string> password{};
};

}  // namespace weir
