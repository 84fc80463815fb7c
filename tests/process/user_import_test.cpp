// `weir user add --generate-password` and `weir user import`.

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <csignal>
#include <map>

#include "tests/process/guarded.h"

namespace weir::test {
namespace {

class UserImports : public Guarded {
 protected:
  [[nodiscard]] Finished import_text(std::string_view text, const Words& flags = {}) const {
    write_file(files / "users", text);
    return as_root(Words{"user", "import", files / "users"} + flags);
  }

  /// The last password of each name.
  static std::map<std::string, std::string> passwords_in(const Finished& finished) {
    EXPECT_EQ(finished.status, 0) << finished;
    std::map<std::string, std::string> passwords;
    for (const std::string& line : lines_of(finished.out)) {
      const auto object = nlohmann::json::parse(line);
      passwords[object.at("name").get<std::string>()] = object.at("password").get<std::string>();
    }
    return passwords;
  }

  [[nodiscard]] bool logs_in(const std::string& user, const std::string& password) const {
    return connect(options_for(user, password)).stream("log").has_value();
  }

  const Words generating{"--allow", "publish", "--generate-password"};
  Scratch files;
};

TEST_F(UserImports, AddPrintsAPasswordThatReplacesTheLast) {
  const Words add = Words{"user", "add", "lamp"} + generating;
  const std::string first = lines_of(as_root(add).out).at(0);
  EXPECT_TRUE(logs_in("lamp", first));
  const auto printed = nlohmann::json::parse(as_root(add + Words{"--json"}).out);
  EXPECT_TRUE(logs_in("lamp", printed.at("password").get<std::string>()));
  EXPECT_FALSE(logs_in("lamp", first));

  expect_refusal(as_root(add + Words{"--no-password"}), 2, "excludes");
  expect_refusal(as_root(Words{"user", "add", "a/b"} + generating), 1, "name");
  expect_refusal(as_root(Words{"user", "add", "root"} + generating), 1, "admin");
  expect_refusal(cluster.run(add), 1, "user");
}

TEST_F(UserImports, ThousandsOfNamesLogInAlsoAfterARestart) {
  std::string names = "\xef\xbb\xbf";
  for (int i = 0; i < 2000; ++i) names += fmt::format("device-{} \r\n\r\n", i);
  const auto passwords = passwords_in(import_text(names, generating));
  ASSERT_EQ(passwords.size(), 2000U);
  cluster.stop({1}, SIGKILL);
  cluster.start(1);
  for (const char* name : {"device-0", "device-1999"})
    EXPECT_TRUE(logs_in(name, passwords.at(name)));
  EXPECT_FALSE(logs_in("device-1", passwords.at("device-0")));
}

TEST_F(UserImports, ARepeatKeepsPasswordsUnlessToldOtherwise) {
  const auto first = passwords_in(import_text("a\n", generating));
  const auto second = passwords_in(import_text("a\nb\n", generating));
  EXPECT_FALSE(second.contains("a"));
  EXPECT_TRUE(logs_in("a", first.at("a")));
  EXPECT_TRUE(logs_in("b", second.at("b")));
  const auto third = passwords_in(import_text("a", generating + Words{"--regenerate"}));
  EXPECT_TRUE(logs_in("a", third.at("a")));
  EXPECT_FALSE(logs_in("a", first.at("a")));
}

TEST_F(UserImports, JsonLinesGoBeforeTheFlagsAndAListCanBeImported) {
  const auto passwords = passwords_in(import_text(
      R"({"name":"a","generate_password":true}
         {"name":"b","password":"chosen"}
         {"name":"c","home":"plant","has_password":false,"grants":[{"right":"consume","filter":"{user}/in-{user}"}]})",
      {"--allow", "publish"}));
  EXPECT_EQ(passwords.size(), 1U);
  const UserInfo c = must(root->users()).at(2);
  EXPECT_FALSE(c.has_password);
  EXPECT_EQ(c.user.grants.at(0).namespace_name, "plant");
  EXPECT_EQ(c.user.grants.at(0).filter, "{user}/in-c");

  const std::string listed = as_root({"user", "list", "--json"}).out;
  const auto list = nlohmann::json::parse(listed);
  const auto again = spawn_as_root({"user", "import", "-"});
  for (const nlohmann::json& user : list.at("users")) again->send(user.dump() + '\n');
  EXPECT_TRUE(passwords_in(finish(*again)).empty());
  EXPECT_EQ(as_root({"user", "list", "--json"}).out, listed);
  EXPECT_TRUE(logs_in("a", passwords.at("a")));
  EXPECT_TRUE(logs_in("b", "chosen"));
}

TEST_F(UserImports, ABadLineIsNamedAndNothingIsAdded) {
  const std::map<std::string, std::string> causes{
      {"good", "is also on line 1"},
      {"a/b", "may not hold /"},
      {"lamp,secret", "plain name"},
      {R"({"name":"a")", "not JSON"},
      {R"({"home":"a"})", "needs the field 'name'"},
      {R"({"name":7})", "'name' must have the type string"},
      {R"({"name":"a","pasword":"x"})", "no field 'pasword'"},
      {R"({"name":"a","password":""})", "empty"},
      {R"({"name":"a","password":"x","generate_password":true})", "not both"},
      {R"({"name":"a","grants":["publish"]})", "must be an object"},
      {R"({"name":"a","grants":[{"right":"read"}]})", "publish, consume or admin"}};
  for (const auto& [line, cause] : causes) {
    const Finished refused = import_text("good\r\n\r\n" + line, generating);
    expect_refusal(refused, 1, cause);
    expect_refusal(refused, 1, "line 3: ");
  }
  expect_refusal(import_text("good"), 1, "line 1: the user 'good' needs a password");
  expect_refusal(import_text("\n", generating), 1, "holds no users");
  EXPECT_EQ(must(root->users()).size(), 1U);
}

TEST_F(UserImports, NobodyIsAddedIfThePasswordsCannotBePrinted) {
  write_file(files / "users", "lamp\n");
  Child full(Words{"/bin/sh", "-c", R"(exec "$0" "$@" >/dev/full)"} +
                 weir_command(Words{"user", "import", files / "users", "--server",
                                    cluster.port(1).address()} +
                              generating),
             {"WEIR_USER=root", std::string("WEIR_PASSWORD=") + kPassword});
  expect_refusal(finish(full), 1, "standard output");
  EXPECT_EQ(must(root->users()).size(), 1U);
}

}  // namespace
}  // namespace weir::test
