#include "cli/commands/cluster/user_file.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <map>
#include <utility>

#include "cli/output/format.h"
#include "core/machines/catalog/changes.h"
#include "server/terminal/console.h"
#include "server/terminal/input.h"
#include "server/terminal/text_file.h"

namespace weir::cli {
namespace {

/// The type of each field that an object may have.
using FieldTypes = std::map<std::string_view, std::string_view>;

tl::unexpected<Error> bad_user_line(std::string why) {
  return fail(ErrorCode::invalid_argument, std::move(why));
}

Result<void> check_fields(const nlohmann::json& object, std::string_view what,
                          const FieldTypes& types, const char* required) {
  if (!object.is_object()) return bad_user_line(fmt::format("{} must be an object", what));
  for (const auto& field : object.items()) {
    const auto type = types.find(field.key());
    if (type == types.end()) {
      return bad_user_line(
          fmt::format("{} has no field '{}'", what, server::without_controls(field.key())));
    }
    if (type->second != field.value().type_name()) {
      return bad_user_line(fmt::format("'{}' must have the type {}, not {}", field.key(),
                                       type->second, field.value().type_name()));
    }
  }
  if (object.contains(required)) return {};
  return bad_user_line(fmt::format("{} needs the field '{}'", what, required));
}

Result<Grant> grant_from(const nlohmann::json& object) {
  const FieldTypes types{{"right", "string"}, {"namespace", "string"}, {"filter", "string"}};
  if (const Result<void> valid = check_fields(object, "a grant", types, "right"); !valid) {
    return fail(valid.error());
  }
  for (const Right right : {Right::publish, Right::consume, Right::admin}) {
    if (object.at("right").get<std::string>() != to_string(right)) continue;
    return Grant{right, object.value("namespace", ""), object.value("filter", "#")};
  }
  return bad_user_line("'right' must be publish, consume or admin");
}

Result<void> read_json_user(std::string_view text, UserLine& line) {
  // The parser's own message would quote the line, and with it perhaps a password.
  const auto object = nlohmann::json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (object.is_discarded()) return bad_user_line("this is not JSON; put each user on one line");
  const FieldTypes types{{"name", "string"},          {"home", "string"},
                         {"grants", "array"},         {"password", "string"},
                         {"has_password", "boolean"}, {"generate_password", "boolean"}};
  if (Result<void> valid = check_fields(object, "a user", types, "name"); !valid) return valid;
  line.user.name = object.at("name").get<std::string>();
  line.user.home = object.value("home", line.user.home);
  if (object.contains("grants")) {
    line.user.grants.clear();
    for (const nlohmann::json& each : object.at("grants")) {
      Result<Grant> grant = grant_from(each);
      if (!grant) return fail(grant.error());
      line.user.grants.push_back(std::move(*grant));
    }
  }
  line.generate_password = object.value("generate_password", false);
  if (object.contains("password")) {
    if (line.generate_password) {
      return bad_user_line("give 'password' or 'generate_password', not both");
    }
    line.password = object.at("password").get<std::string>();
    if (line.password->empty()) return bad_user_line("the password is empty");
  } else if (!line.generate_password && object.contains("has_password")) {
    line.has_password = object.at("has_password").get<bool>();
  }
  return {};
}

Result<void> read_plain_user(std::string_view text, UserLine& line) {
  // Otherwise a row of a table, with its password, would become a name.
  if (text.find_first_of(" \t,;\"[]}") != std::string_view::npos) {
    return bad_user_line(
        "a plain name may hold no blank, comma, semicolon, quote or bracket; give one name, or "
        "one JSON object");
  }
  line.user.name = text;
  return {};
}

/// Replaces each `{user}` that is part of a level. The nodes resolve one that is a whole level.
void name_within_levels(std::string& filter, const std::string& name) {
  constexpr std::string_view kMark = "{user}";
  for (std::size_t at = filter.find(kMark); at != std::string::npos; at = filter.find(kMark, at)) {
    const std::size_t end = at + kMark.size();
    if ((at == 0 || filter[at - 1] == '/') && (end == filter.size() || filter[end] == '/')) {
      at = end;
    } else {
      filter.replace(at, kMark.size(), name);
      at += name.size();
    }
  }
}

Result<void> read_user(std::string_view text, UserLine& line) {
  return (text.starts_with('{') ? read_json_user(text, line) : read_plain_user(text, line))
      .and_then([&line] {
        line.user = with_home_grants(std::move(line.user));
        for (Grant& grant : line.user.grants) name_within_levels(grant.filter, line.user.name);
        return catalog::check_user(line.user);
      });
}

}  // namespace

User with_home_grants(User user) {
  for (Grant& grant : user.grants) {
    if (grant.namespace_name.empty()) grant.namespace_name = user.home;
  }
  return user;
}

Result<std::vector<UserLine>> parse_user_file(std::string_view text, const User& defaults) {
  std::vector<UserLine> lines;
  std::map<std::string, std::size_t> first_lines;
  for (std::size_t number = 1; !text.empty(); ++number) {
    std::string_view content = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(content.size() + 1, text.size()));
    // Files that were joined each bring their own mark.
    if (content.starts_with(kByteOrderMark)) {
      content.remove_prefix(kByteOrderMark.size());
    }
    content = server::trimmed(content);
    if (content.empty()) continue;
    UserLine line{number, defaults};
    if (const Result<void> valid = read_user(content, line); !valid) {
      return fail(valid.error().code, fmt::format("line {}: {}", number, valid.error().message));
    }
    if (const auto [first, is_new] = first_lines.emplace(line.user.name, number); !is_new) {
      return bad_user_line(fmt::format("line {}: the user '{}' is also on line {}", number,
                                       line.user.name, first->second));
    }
    lines.push_back(std::move(line));
  }
  return lines;
}

}  // namespace weir::cli
