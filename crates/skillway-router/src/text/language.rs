//! Which model a text needs, and whether it asks for anything at all.

use super::terms::is_stop_word;
use super::{head, is_listed, is_unspaced, loose_key, words};

/// Frequent in Spanish, French, German, Portuguese, Italian, Dutch, Indonesian or Turkish, and rare in English.
const FOREIGN_WORDS: &str = "el los las una del por para que con como cual este esta le les des une est pour avec dans \
    du je vous moi mon ce cette quel quelle der das und ich ist ein eine einen nicht mit bitte mir den wie diese um \
    uma meu qual il di che della gli het een van voor ik yang saya untuk dari ini bir ve en de la";
const SMALL_TALK: &str = "hi hello hey hiya yo good morning afternoon evening night there thanks thank thx ty you so much \
    a lot very ok okay k sure yes yeah yep yup no nope nah cool great nice perfect awesome excellent fine lol haha \
    bye goodbye see later cheers please continue go ahead on proceed keep going do it that this is s sounds looks to \
    me lgtm got makes sense how are doing what up done never mind nevermind sorry right alright well job work works \
    worked again try today for the your help all i m am";
const CHINESE_SMALL_TALK: &str = "早上好 晚上好 下午好 没问题 辛苦了 知道了 明白了 你好 您好 谢谢 多谢 感谢 好的 可以 继续 再见 不错 \
    收到 是的 不用 哈哈 非常 在吗 好 嗯 行 对 了 啊 吧 吗 你 您 请 呀";

/// Whether so much of the text is not English that the English model would misread it.
pub fn is_foreign(text: &str) -> bool {
    let (mut english, mut foreign) = (0.0, 0.0);
    let (mut english_markers, mut foreign_markers) = (0, 0);
    for word in words(head(text, 2048)) {
        // A Chinese word averages under two characters.
        foreign += word.chars().filter(|&character| is_unspaced(character)).count() as f32 * 0.6;
        for part in word.split(is_unspaced).filter(|part| part.chars().any(char::is_alphabetic)) {
            // Accents up to Latin Extended-A also occur in English, in names.
            *(if part.chars().any(|character| character > '\u{17F}') { &mut foreign } else { &mut english }) += 1.0;
            english_markers += usize::from(part.len() > 1 && is_stop_word(&part.to_lowercase()));
            let lowercase = !part.starts_with(char::is_uppercase);
            foreign_markers += usize::from(lowercase && (!part.is_ascii() || is_listed(FOREIGN_WORDS, part)));
        }
    }
    foreign > 0.3 * (english + foreign) || (foreign_markers >= 2 && foreign_markers > 2 * english_markers)
}

/// A greeting, thanks or a nod, with no task in it.
pub(crate) fn is_small_talk(text: &str) -> bool {
    let is_chinese_small_talk = |word: &str| {
        let rest = CHINESE_SMALL_TALK.split(' ').fold(word.to_owned(), |rest, phrase| rest.replace(phrase, ""));
        loose_key(&rest) == loose_key("")
    };
    text.len() <= 80
        && words(text).all(|word| is_listed(SMALL_TALK, word) || (!word.is_ascii() && is_chinese_small_talk(word)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_foreign_name_or_quotation_leaves_a_request_english() {
        for english in [
            "Weather in São Paulo and La Coruña",
            "Translate 你好 into plain English",
            "pdf",
            "2 + 2",
            "α decay of a nucleus",
        ] {
            assert!(!is_foreign(english), "{english}");
        }
        for foreign in ["合并这两个PDF", "please 合并文件", "Какая погода?", "busca un vuelo para el lunes"]
        {
            assert!(is_foreign(foreign), "{foreign}");
        }
    }

    #[test]
    fn small_talk_has_no_task() {
        for chat in ["Hi!", "thanks, that looks good", "好的，谢谢你", "👍", "ok go ahead"] {
            assert!(is_small_talk(chat), "{chat}");
        }
        for task in ["hi, merge these", "你好，查天气", "2 + 2"] {
            assert!(!is_small_talk(task), "{task}");
        }
    }
}
