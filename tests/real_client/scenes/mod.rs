//! Every client, through the same scenes. The table in `docs/clients.md` rests on these.

mod headless;
mod mishaps;
mod terminal;

macro_rules! each_scene {
    ($kind:ident: $($module:ident::$scene:ident,)*) => {$(
        #[test]
        #[ignore = "needs the real clients: run scripts/real-client.sh"]
        fn $scene() {
            super::$module::$scene(&crate::harness::kinds::$kind);
        }
    )*};
}

macro_rules! each_client {
    ($($client:ident: $kind:ident,)*) => {$(
        mod $client {
            each_scene! { $kind:
                headless::gets_mail_all_through_a_turn_in_a_worktree_and_is_uninstalled,
                headless::is_warned_denied_and_aborted_and_its_subagent_takes_no_mail,
                headless::works_on_when_the_binary_is_gone,
                headless::gets_mail_after_init_in_a_container_too,
                headless::is_started_by_mail_and_resumed,
                mishaps::loses_no_mail_and_stays_paused_until_a_person_types,
                terminal::is_woken_paused_and_left_alone_once_closed,
                terminal::is_woken_at_its_start_and_after_esc_but_not_in_a_dialog,
                terminal::each_of_a_series_of_messages_makes_one_wake,
                terminal::is_held_by_a_pause_after_git_clean_took_its_hooks,
            }
        }
    )*};
}

each_client! {
    claude: CLAUDE,
    codex: CODEX,
    copilot: COPILOT,
    gemini: GEMINI,
    opencode_1: OPENCODE,
    opencode_2: OPENCODE_2,
    pi: PI,
    qwen: QWEN,
}
