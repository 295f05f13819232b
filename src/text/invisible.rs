//! Characters that a model reads and a person does not see. `visible` in the page's `words.js` has the same rule.

/// The only flags that are written with tag characters: England, Scotland and Wales.
const FLAGS: [&str; 3] = ["gbeng", "gbsct", "gbwls"];

/// Unicode's default ignorable code points, which include the controls of direction, and its line and annotation marks.
pub fn is_invisible(c: char) -> bool {
    matches!(c as u32,
        0xad | 0x34f | 0x61c | 0x115f | 0x1160 | 0x17b4 | 0x17b5 | 0x180b..=0x180f | 0x200b..=0x200f | 0x2028..=0x202e
        | 0x2060..=0x206f | 0x3164 | 0xfe00..=0xfe0f | 0xfeff | 0xffa0 | 0xfff0..=0xfffb | 0x1bca0..=0x1bca3
        | 0x1d173..=0x1d17a | 0xe0000..=0xe0fff)
}

/// Whether an invisible character does its usual job between its neighbours. No run of them can spell anything.
pub fn is_ordinary_writing(before: &str, c: char, after: &str) -> bool {
    let [last, next] = [before.chars().next_back(), after.chars().next()]
        .map(|it| it.filter(|c| !is_invisible(*c)).map_or(0, u32::from));
    let is_emoji = |c| matches!(c, 0xa9 | 0xae | 0x203c..=0x2bff | 0x3030 | 0x303d | 0x3297 | 0x3299 | 0x1f000..=0x1faff);
    let is_right_to_left = |c| matches!(c, 0x590..=0x8ff | 0xfb1d..=0xfdff | 0xfe70..=0xfefc);
    // Arabic and its neighbours, the scripts of India, and Mongolian.
    let joins = |c| matches!(c, 0x600..=0xdff | 0x1800..=0x18af);
    // Thai, Lao, Burmese and Khmer, which have no spaces between words.
    let is_unspaced = |c| matches!(c, 0xe00..=0xeff | 0x1000..=0x109f | 0x1780..=0x17ff);
    match c as u32 {
        0x200b => is_unspaced(last) && is_unspaced(next),
        0x200c | 0x180b..=0x180f => joins(last),
        0x200d => {
            joins(last) || (is_emoji(next) && (is_emoji(last) || before.ends_with('\u{fe0f}')))
        }
        0x200e | 0x200f | 0x61c => is_right_to_left(last) || is_right_to_left(next),
        0xfe0e | 0xfe0f => is_emoji(last) || (last != 0 && next == 0x20e3),
        0xe0100..=0xe011f => matches!(last, 0x3400..=0x9fff | 0xf900..=0xfaff | 0x20000..=0x3ffff),
        0xe0020..=0xe007f => is_in_flag(before, c, after),
        _ => false,
    }
}

fn is_in_flag(before: &str, c: char, after: &str) -> bool {
    let Some(at) = before.chars().rev().take(6).position(|c| c == '🏴') else {
        return false;
    };
    let (start, end) = (
        before.chars().rev().take(at).collect::<Vec<_>>(),
        after.chars(),
    );
    let tags = start
        .into_iter()
        .rev()
        .chain([c])
        .chain(end)
        .take(6)
        .map(|c| (c as u32).wrapping_sub(0xe0000));
    FLAGS
        .iter()
        .any(|flag| tags.clone().eq(flag.bytes().map(u32::from).chain([0x7f])))
}
