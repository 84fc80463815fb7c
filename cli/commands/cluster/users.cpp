#include <unistd.h>

#include <cstdlib>

#include "cli/commands.h"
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

}  // namespace

Result<void> run(const AddUser& command, const Context& context) {
  const auto password = new_password(command);
  if (!password) return fail(password.error());
  return context.client.add_user(command.user, *password).map([&] {
    print(context.format.users({UserInfo{command.user, password->has_value()}}));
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
