#include <fmt/core.h>
#include <nlohmann/json.hpp>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <map>

#include "cli/commands.h"
#include "cli/commands/cluster/user_file.h"
#include "core/machines/catalog/changes.h"
#include "real/posix.h"
#include "server/terminal/text_file.h"

namespace weir::cli {

using server::read_password;

namespace {

Result<std::string> ask_for_password() {
  // Nothing else in the C library reads from the terminal without an echo.
  const auto ask = [](const char* prompt) {
    const char* typed = ::getpass(prompt);
    return std::string(typed != nullptr ? typed : "");
  };
  std::string password = ask("New password: ");
  if (password.empty()) return fail(ErrorCode::invalid_argument, "the password is empty");
  if (password != ask("Again: ")) return fail(ErrorCode::invalid_argument, "the passwords differ");
  return password;
}

Result<std::optional<std::string>> new_password(const AddUser& command) {
  if (command.no_password) return std::nullopt;
  if (command.password_file) return read_password(*command.password_file);
  if (const char* set = std::getenv("WEIR_NEW_PASSWORD"); set != nullptr && *set != '\0') {
    return std::string(set);
  }
  Result<std::string> password =
      ::isatty(STDIN_FILENO) == 1 ? ask_for_password() : read_password("-");
  if (!password)
    password.error().message += "; for a user with only a certificate, give --no-password";
  return password;
}

/// Refuses a change that leaves no administrator, as the catalog would after passwords are printed.
Result<void> check_administrator_stays(const std::vector<UserInfo>& present,
                                       const std::vector<NewUser>& added) {
  std::map<std::string_view, bool> administers;
  for (const UserInfo& each : present) {
    administers[each.user.name] = catalog::is_administrator(each.user);
  }
  for (const NewUser& each : added) {
    administers[each.user.name] = catalog::is_administrator(each.user);
  }
  if (std::ranges::any_of(administers, [](const auto& each) { return each.second; })) return {};
  return fail(ErrorCode::invalid_argument,
              "while there are users, one must have the right admin on all namespaces");
}

/// Adds users whose generated passwords are in `passwords`. That text is printed first, and synced
/// if it goes to a file, so that no user ever has a password that nobody was told.
Result<void> print_then_add(const std::string& passwords, std::vector<NewUser> users,
                            Client& client) {
  if (passwords.empty()) return client.add_users(std::move(users));
  print(passwords);
  if (Result<void> flushed = flush_output(); !flushed) return flushed;
  // A terminal or a pipe cannot be synced.
  if (::fsync(STDOUT_FILENO) != 0 && errno != EINVAL) {
    return fail(real::file_error(errno, "sync", "standard output"));
  }
  return client.add_users(std::move(users)).map_error([](Error why) {
    why.message += "; keep what was printed, and run the command again";
    return why;
  });
}

Result<void> add_with_generated_password(const User& user, const Context& context) {
  if (Result<void> valid = catalog::check_user(user); !valid) return valid;
  const auto present = context.client.users();
  if (!present) return fail(present.error());
  const auto passwords = context.client.generate_passwords(1);
  if (!passwords) return fail(passwords.error());
  const std::vector<NewUser> added{NewUser{user, passwords->front()}};
  return check_administrator_stays(*present, added).and_then([&] {
    return print_then_add(context.format.generated_password(user, passwords->front().text()), added,
                          context.client);
  });
}

/// What `user import` will do.
struct UserImport {
  std::vector<NewUser> users;
  /// The indexes of the users that are yet to get a generated password.
  std::vector<std::size_t> to_generate;
  /// How many would have got one, but have a password already.
  std::size_t kept = 0;
};

/// What a line says about a password goes before the flags. An error begins with "line N: ".
Result<UserImport> plan_import(const std::vector<UserLine>& lines, const AddUser& command,
                               const std::optional<std::string>& common_password,
                               const std::vector<UserInfo>& present) {
  std::map<std::string_view, bool> protected_users;
  for (const UserInfo& each : present) protected_users[each.user.name] = each.has_password;
  UserImport plan;
  for (const UserLine& line : lines) {
    const bool has_one = protected_users[line.user.name];
    const bool by_flags = !line.generate_password && line.has_password.value_or(true);
    NewUser& added = plan.users.emplace_back(NewUser{line.user});
    if (line.password) {
      added.password = *line.password;
    } else if (line.generate_password || (by_flags && command.generate_password)) {
      // A device may be using the password, so a repeated import leaves it alone.
      if (has_one && !command.regenerate) {
        added.password = KeepPassword{};
        ++plan.kept;
      } else {
        plan.to_generate.push_back(plan.users.size() - 1);
      }
    } else if (line.has_password.value_or(false) && has_one) {
      added.password = KeepPassword{};
    } else if (by_flags && common_password) {
      added.password = *common_password;
    } else if (by_flags && !command.no_password) {
      return fail(ErrorCode::invalid_argument,
                  fmt::format("line {}: the user '{}' needs a password; give one in the line, or "
                              "--generate-password, --password-file or --no-password",
                              line.number, line.user.name));
    }
  }
  return plan;
}

Result<void> carry_out_import(UserImport plan, Client& client) {
  const auto passwords = client.generate_passwords(plan.to_generate.size());
  if (!passwords) return fail(passwords.error());
  std::string printed;
  for (std::size_t i = 0; i < passwords->size(); ++i) {
    NewUser& added = plan.users[plan.to_generate[i]];
    added.password = (*passwords)[i];
    printed +=
        nlohmann::json{{"name", added.user.name}, {"password", (*passwords)[i].text()}}.dump();
    printed += '\n';
  }
  const std::size_t count = plan.users.size();
  return print_then_add(printed, std::move(plan.users), client).map([&] {
    print_notice(
        fmt::format("users imported: {}; passwords generated: {}", count, passwords->size()));
    if (plan.kept == 0) return;
    print_notice(fmt::format("passwords kept: {}; --regenerate replaces them", plan.kept));
  });
}

Result<void> import_users(const std::string& path, const AddUser& command, Client& client) {
  const std::string source = path == "-" ? "standard input" : path;
  const auto in_source = [&source](const Error& why) {
    return fail(why.code, fmt::format("{}, {}; no user was added", source, why.message));
  };
  std::optional<std::string> common_password;
  if (command.password_file) {
    if (path == "-" && *command.password_file == "-") {
      return fail(ErrorCode::invalid_argument,
                  "standard input cannot hold both the users and their password");
    }
    const Result<std::string> password = read_password(*command.password_file);
    if (!password) return fail(password.error());
    common_password = *password;
  }
  constexpr std::size_t kMaxFileBytes = std::size_t{128} << 20U;
  const Result<std::string> text = server::read_text(path, kMaxFileBytes);
  if (!text) return fail(text.error());
  const auto lines = parse_user_file(*text, command.user);
  if (!lines) return in_source(lines.error());
  if (lines->empty()) {
    return fail(ErrorCode::invalid_argument, fmt::format("{} holds no users", source));
  }
  const auto present = client.users();
  if (!present) return fail(present.error());
  Result<UserImport> plan = plan_import(*lines, command, common_password, *present);
  if (!plan) return in_source(plan.error());
  return check_administrator_stays(*present, plan->users).and_then([&] {
    return carry_out_import(std::move(*plan), client);
  });
}

}  // namespace

Result<void> run(const AddUser& command, const Context& context) {
  if (command.file) return import_users(*command.file, command, context.client);
  const User user = with_home_grants(command.user);
  if (command.generate_password) return add_with_generated_password(user, context);
  const auto password = new_password(command);
  if (!password) return fail(password.error());
  return context.client.add_user(user, *password).map([&] {
    print(context.format.users({UserInfo{user, password->has_value()}}));
  });
}

Result<void> run(const RemoveUser& command, const Context& context) {
  return context.client.remove_user(command.name).map([&] {
    print(context.format.deleted(command.name));
  });
}

Result<void> run(const ListUsers& /*command*/, const Context& context) {
  return context.client.users().map(
      [&](const std::vector<UserInfo>& users) { print(context.format.users(users)); });
}

}  // namespace weir::cli
