// Generated passwords, the turns of the stretcher, and adding users in batches.

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <set>

#include "core/base/stretcher.h"
#include "core/machines/catalog/changes.h"
#include "core/wire/handshake.h"
#include "sim/world/world.h"

namespace weir::test {
namespace {

class Passwords : public testing::Test {
 protected:
  /// Asks for a hash that needs a task but little time. `answered_users` gets the user's name.
  void ask_for(const std::string& user, const std::string& password,
               const std::weak_ptr<void>& wanted) {
    const Stretching stretching{user, 2};
    stretcher.stretch(password, stretching, wanted, [=, this](const std::string& secret) {
      EXPECT_EQ(secret, stretch_password(password, stretching));
      answered_users.push_back(user);
    });
  }
  void ask_for(const std::string& user, const std::string& password) {
    ask_for(user, password, lifetime.watch());
  }

  sim::World world;
  sim::Process& process = world.add_host("host").spawn();
  Environment io = process.environment();
  Lifetime lifetime;
  Stretcher stretcher{io.tasks, io.random};
  std::vector<std::string> answered_users;
};

TEST_F(Passwords, GeneratedOnesDifferAndAreToldFromLookalikes) {
  std::set<std::string> seen;
  for (int i = 0; i < 1000; ++i) {
    const std::string password = generate_password(io.random);
    ASSERT_EQ(password.size(), 32U);
    ASSERT_TRUE(has_generated_form(password));
    ASSERT_FALSE(has_generated_form(password + "a"));
    ASSERT_FALSE(has_generated_form(password.substr(0, 31)));
    seen.insert(password);
  }
  EXPECT_EQ(seen.size(), 1000U);
  for (const char* chosen : {"", "wr_", "secret", "wr_aaaaaaaaaaaaaaaaaaaaaaaaaaaaa"}) {
    EXPECT_FALSE(has_generated_form(chosen)) << chosen;
  }
}

TEST_F(Passwords, OnlyAGeneratedOneGetsOneRound) {
  const std::string generated = generate_password(io.random);
  const Stretching usual = new_stretching(ClusterId(1), "lamp");
  EXPECT_EQ(stretch_password(generated, usual), stretch_password(generated, {usual.salt, 1}));
  EXPECT_EQ(usual.rounds_for("secret"), 600'000U);
  EXPECT_EQ(chosen_stretching(ClusterId(1), "lamp", "secret"), usual);
  EXPECT_GE(chosen_stretching(ClusterId(1), "lamp", generated).rounds_for(generated), 600'000U);
  EXPECT_EQ(Verifier().stretching_for("lamp").rounds_for(generated), 200'000U);
}

TEST_F(Passwords, AClientRefusesAListenerThatAsksForOneRound) {
  const auto handshake = wire::login_as("lamp", "secret")(io, "node");
  std::optional<Result<wire::Proof>> proof;
  handshake->answer({"nonce", "salt", {"salt", 1}}, std::nullopt,
                    [&proof](Result<wire::Proof> made) { proof = std::move(made); });
  ASSERT_TRUE(proof && !*proof);
  EXPECT_EQ(proof->error().code, ErrorCode::protocol);
}

TEST_F(Passwords, TasksAreBoundedAndACheapHashWaitsForNone) {
  for (int i = 0; i < 20; ++i) ask_for(std::to_string(i), "secret");
  EXPECT_EQ(process.tasks(), Stretcher::kMaxTasks);
  EXPECT_EQ(stretcher.waiting(), 20 - Stretcher::kMaxTasks);
  bool at_once = false;
  stretcher.stretch(generate_password(io.random), new_stretching(ClusterId(1), "0"),
                    lifetime.watch(), [&at_once](const std::string&) { at_once = true; });
  EXPECT_TRUE(at_once);
  EXPECT_TRUE(answered_users.empty());
  ASSERT_TRUE(world.run_until([this] { return answered_users.size() == 20; }));
  EXPECT_EQ(stretcher.waiting(), 0U);
}

TEST_F(Passwords, FloodsForSomeUsersDoNotKeepAnotherOut) {
  for (std::size_t user = 0; user < Stretcher::kMaxTasks; ++user) {
    for (int i = 0; i < 100; ++i) ask_for(std::to_string(user), std::to_string(i));
  }
  ask_for("other", "secret");
  ASSERT_TRUE(world.run_until([this] { return answered_users.size() > 2 * Stretcher::kMaxTasks; }));
  EXPECT_THAT(answered_users, testing::Contains("other"));
  ASSERT_TRUE(
      world.run_until([this] { return answered_users.size() == 100 * Stretcher::kMaxTasks + 1; }));
}

TEST_F(Passwords, AbandonedAndRepeatedRequestsCostNoHash) {
  ask_for("lamp", "secret");
  for (int i = 0; i < 2000; ++i) {
    const Lifetime brief;
    ask_for("lamp", std::to_string(i), brief.watch());
  }
  EXPECT_LT(stretcher.waiting(), 500U);
  ask_for("lamp", "secret");
  world.run_for(std::chrono::seconds(1));
  EXPECT_THAT(answered_users, testing::ElementsAre("lamp", "lamp"));
  EXPECT_EQ(stretcher.hashed(), 1U);
}

TEST_F(Passwords, AnAnswerMayDestroyTheStretcher) {
  auto doomed = std::make_unique<Stretcher>(io.tasks, io.random);
  int answers = 0;
  for (const char* password : {"first", "second"}) {
    doomed->stretch(password, {"lamp", 2}, lifetime.watch(), [&](const std::string&) {
      ++answers;
      doomed.reset();
    });
  }
  world.run_for(std::chrono::seconds(1));
  EXPECT_EQ(answers, 1);
}

class UserBatches : public testing::Test {
 protected:
  using Entry = wire::AddUsers::Entry;

  UserBatches() { catalog::let_receipts_last(state); }
  Result<void> add(std::vector<Entry> entries) {
    return catalog::change(state, wire::AddUsers{std::move(entries)});
  }

  const User root{"root", "default", {{Right::admin, "*"}}};
  const User lamp{"lamp"};
  catalog::Catalog state = catalog::found({{NodeId(1), Incarnation(1)}});
};

TEST_F(UserBatches, AreAddedWholeOrNotAtAll) {
  EXPECT_FALSE(add({Entry{lamp}}));
  EXPECT_FALSE(add({Entry{root}, Entry{User{"a/b"}}}));
  EXPECT_FALSE(add({Entry{root}, Entry{lamp}, Entry{lamp}}));
  EXPECT_FALSE(add({Entry{root}, Entry{lamp, std::nullopt, /*keeps_password=*/true}}));
  EXPECT_TRUE(state.accounts.empty());
  EXPECT_TRUE(add({Entry{lamp}, Entry{root}}));
  EXPECT_FALSE(add({Entry{User{"root"}}}));
  EXPECT_EQ(state.accounts.size(), 2U);
}

TEST_F(UserBatches, MayKeepAPassword) {
  ASSERT_TRUE(add({Entry{root}, Entry{lamp, make_verifier("salt", "secret")}}));
  ASSERT_TRUE(add({Entry{User{"lamp", "plant"}, std::nullopt, /*keeps_password=*/true}}));
  EXPECT_EQ(state.accounts.at("lamp").user.home, "plant");
  EXPECT_TRUE(verifies(state.accounts.at("lamp").password.value(), "secret"));
}

TEST_F(UserBatches, AHundredThousandDevicesFit) {
  std::vector<Entry> entries{Entry{root}};
  const std::vector<Grant> grants{{Right::publish, "factory", "devices/{user}/telemetry/#"},
                                  {Right::consume, "factory", "devices/{user}/commands/#"}};
  for (int i = 0; i < 100'000; ++i) {
    const std::string name = fmt::format("device-{:029}", i);
    const Verifier verifier{std::string(kNonceBytes, 's'), std::string(kSecretBytes, 'h'),
                            new_stretching(ClusterId(1), name)};
    entries.push_back({User{name, "factory", grants}, verifier});
  }
  EXPECT_TRUE(add(std::move(entries)));
}

}  // namespace
}  // namespace weir::test
