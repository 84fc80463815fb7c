// Devices that log in with generated passwords.

#include "tests/mqtt/rig.h"

namespace weir::test {
namespace {

TEST_P(Both, DevicesThatWereAddedInBatchesLogInWithGeneratedPasswords) {
  // Enough for more than one batch.
  constexpr std::size_t kDevices = 10'000;
  natively([](Client& client) {
    ASSERT_TRUE(client.add_user({"root", "default", {{Right::admin, "*"}}}, std::nullopt));
  });
  world.fabric().certify(outside.host().id(), "root");
  std::vector<GeneratedPassword> passwords;
  natively([&passwords](Client& client) {
    passwords = client.generate_passwords(kDevices).value();
    std::vector<NewUser> users;
    for (const GeneratedPassword& password : passwords) {
      const User device{"device-" + std::to_string(users.size()), "default", {{Right::publish}}};
      users.push_back({device, password});
    }
    users.push_back({User{"chosen", "default", {{Right::publish}}}, passwords.front().text()});
    ASSERT_TRUE(client.add_users(users));
    EXPECT_EQ(client.users().value().size(), kDevices + 2);
  });
  const auto code_for = [this](const std::string& user, const GeneratedPassword& password) {
    Hello hello{user};
    hello.user = user;
    hello.password = password.text();
    return offer(hello, 2).next(Kind::connack).code;
  };
  EXPECT_EQ(code_for("device-0", passwords.front()), 0U);
  EXPECT_EQ(code_for("device-9999", passwords.back()), 0U);
  EXPECT_EQ(code_for("chosen", passwords.front()), 0U);
  for (const char* user : {"device-1", "nobody"}) {
    EXPECT_EQ(code_for(user, passwords.front()), speech.v5 ? 0x86U : 4U) << user;
  }
}

}  // namespace
}  // namespace weir::test
