//! Characters that a model reads and a person does not see.
//!
//! A sender could hide instructions in such characters, so they are escaped. But emoji and several
//! scripts need some of them, so a character stays where its neighbours explain it. `visible` in
//! the page's `words.js` has the same rule.

const ARABIC_LETTER_MARK: char = '\u{61c}';
const ZERO_WIDTH_SPACE: char = '\u{200b}';
const ZERO_WIDTH_NON_JOINER: char = '\u{200c}';
const ZERO_WIDTH_JOINER: char = '\u{200d}';
const LEFT_TO_RIGHT_MARK: char = '\u{200e}';
const RIGHT_TO_LEFT_MARK: char = '\u{200f}';
const ENCLOSING_KEYCAP: char = '\u{20e3}';
const TEXT_STYLE_SELECTOR: char = '\u{fe0e}';
const EMOJI_STYLE_SELECTOR: char = '\u{fe0f}';

/// A region's flag is this character, and then tag characters that spell the region's code.
const BLACK_FLAG: char = '🏴';
/// The only flags that are written with tag characters: England, Scotland and Wales. Each code ends
/// in the tag that cancels tagging.
const FLAG_CODES: [&str; 3] = ["gbeng\x7f", "gbsct\x7f", "gbwls\x7f"];
const TAGS_IN_FLAG: usize = 6;
/// A tag character is the ASCII character that it stands for, plus this offset.
const TAG_OFFSET: u32 = 0xe0000;

/// Whether the character is one of Unicode's default ignorable code points, which include the
/// controls of direction, or one of its line and annotation marks.
pub fn is_invisible(character: char) -> bool {
    matches!(
        u32::from(character),
        0xad | 0x34f | 0x61c | 0x115f | 0x1160 | 0x17b4 | 0x17b5 | 0x180b..=0x180f
        | 0x200b..=0x200f | 0x2028..=0x202e | 0x2060..=0x206f | 0x3164 | 0xfe00..=0xfe0f
        | 0xfeff | 0xffa0 | 0xfff0..=0xfffb | 0x1bca0..=0x1bca3 | 0x1d173..=0x1d17a
        | 0xe0000..=0xe0fff
    )
}

/// Whether an invisible character does its usual job between the text before and after it. Each
/// case needs a visible character close by, so no run of invisible characters can spell anything.
pub fn is_ordinary_writing(before: &str, character: char, after: &str) -> bool {
    // An invisible neighbour explains nothing, so it counts as no neighbour.
    let previous = before
        .chars()
        .next_back()
        .filter(|neighbour| !is_invisible(*neighbour));
    let next = after
        .chars()
        .next()
        .filter(|neighbour| !is_invisible(*neighbour));

    match character {
        ZERO_WIDTH_SPACE => {
            previous.is_some_and(is_unspaced_script) && next.is_some_and(is_unspaced_script)
        }
        // The range is Mongolian's variation selectors and its vowel separator.
        ZERO_WIDTH_NON_JOINER | '\u{180b}'..='\u{180f}' => previous.is_some_and(is_joining_script),
        ZERO_WIDTH_JOINER => {
            let follows_emoji =
                previous.is_some_and(is_emoji) || before.ends_with(EMOJI_STYLE_SELECTOR);
            let joins_emoji = follows_emoji && next.is_some_and(is_emoji);
            joins_emoji || previous.is_some_and(is_joining_script)
        }
        LEFT_TO_RIGHT_MARK | RIGHT_TO_LEFT_MARK | ARABIC_LETTER_MARK => {
            previous.is_some_and(is_right_to_left) || next.is_some_and(is_right_to_left)
        }
        TEXT_STYLE_SELECTOR | EMOJI_STYLE_SELECTOR => {
            let has_base = previous.is_some_and(|base| base != '\0');
            let is_in_keycap = has_base && next == Some(ENCLOSING_KEYCAP);
            is_in_keycap || previous.is_some_and(is_emoji)
        }
        // These selectors choose between the forms of an ideograph.
        '\u{e0100}'..='\u{e011f}' => previous.is_some_and(is_ideograph),
        // These are the tag characters.
        '\u{e0020}'..='\u{e007f}' => is_in_flag(before, character, after),
        _ => false,
    }
}

fn is_emoji(character: char) -> bool {
    matches!(
        u32::from(character),
        0xa9 | 0xae | 0x203c..=0x2bff | 0x3030 | 0x303d | 0x3297 | 0x3299 | 0x1f000..=0x1faff
    )
}

fn is_right_to_left(character: char) -> bool {
    matches!(u32::from(character), 0x590..=0x8ff | 0xfb1d..=0xfdff | 0xfe70..=0xfefc)
}

/// Arabic and its neighbours, the scripts of India, and Mongolian, whose letters join.
fn is_joining_script(character: char) -> bool {
    matches!(u32::from(character), 0x600..=0xdff | 0x1800..=0x18af)
}

/// Thai, Lao, Burmese and Khmer, which have no spaces between words.
fn is_unspaced_script(character: char) -> bool {
    matches!(u32::from(character), 0xe00..=0xeff | 0x1000..=0x109f | 0x1780..=0x17ff)
}

fn is_ideograph(character: char) -> bool {
    matches!(u32::from(character), 0x3400..=0x9fff | 0xf900..=0xfaff | 0x20000..=0x3ffff)
}

/// Whether a tag character is part of one of the known flags.
fn is_in_flag(before: &str, tag: char, after: &str) -> bool {
    let mut nearby = before.char_indices().rev().take(TAGS_IN_FLAG);
    let Some((flag_offset, _)) = nearby.find(|(_, character)| *character == BLACK_FLAG) else {
        return false;
    };

    let earlier_tags = &before[flag_offset + BLACK_FLAG.len_utf8()..];
    let tags = earlier_tags.chars().chain([tag]).chain(after.chars());
    let spelled: Vec<u32> = tags
        .take(TAGS_IN_FLAG)
        .map(|tag| u32::from(tag).wrapping_sub(TAG_OFFSET))
        .collect();

    FLAG_CODES
        .iter()
        .any(|code| code.bytes().map(u32::from).eq(spelled.iter().copied()))
}
