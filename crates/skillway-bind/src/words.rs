//! What the binder knows about English and Chinese words in general.

use crate::text::{Class, Text, listed};

/// Words that say nothing about which field is meant.
pub fn is_common(word: &str) -> bool {
    const COMMON: &str = "a|an|the|of|to|in|on|at|for|from|by|with|and|or|but|is|are|was|were|be|been|as|it|its|this|\
        that|these|those|which|what|who|when|where|how|why|i|me|my|we|us|our|you|your|he|she|his|her|they|them|their|\
        do|does|did|can|could|would|will|should|shall|may|must|have|has|had|if|not|no|so|such|any|all|some|each|there|\
        here|please|also|just|s|t|m|d|ll|ve|re|e|g|use|used|using|get|set|want|need|like|about|into|than|then|whether|\
        same|other|specific|specified|given|following|default|defaults|provide|provided|find|show|tell|give|help|hi|\
        hello|hey|thanks|make|let|check|new|one|的|了|是|为|在|和|与|或|我|你|请|把|将|个|这|那|吗|呢|吧";
    listed(COMMON, word)
}

/// Words that pick a thing out without naming it, as in "the first column".
pub fn is_vague(word: &str) -> bool {
    const VAGUE: &str = "first|second|third|last|current|whole|entire|right|left|next|numeric|git|local|remote|every|\
        name|names|named|called|id|key|details|only|now|again|today|yesterday|recently|第|这|那|某|每";
    listed(VAGUE, word)
}

/// Enough of a stem to match `rooms` with `room` and `departing` with `departure`.
pub fn stem(word: &str) -> &str {
    let mut stem = word;
    for endings in [&["ies", "ly", "s"][..], &["ation", "ure", "ing", "ion", "al", "ed", "e", "y"]] {
        let shorter = endings.iter().find_map(|ending| stem.strip_suffix(ending).filter(|rest| rest.len() >= 3));
        stem = shorter.unwrap_or(if stem == "ids" { "id" } else { stem });
    }
    stem
}

/// `startDate`, `start_date` and `start-date` all give `start`, `date`.
pub fn name_words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut previous = ' ';
    for c in name.chars() {
        if previous.is_lowercase() && (c.is_uppercase() || c.is_ascii_digit()) {
            spaced.push(' ');
        }
        spaced.push(if c.is_alphanumeric() { c } else { ' ' });
        previous = c;
    }
    spaced.to_lowercase().split_whitespace().map(str::to_owned).collect()
}

/// Other ways to say the words that field names are commonly made of.
pub fn synonyms(word: &str) -> &'static str {
    match word {
        "id" | "identifier" => "id|identifier|编号",
        "column" | "col" => "column|列",
        "file" | "path" => "file|path|文件|路径",
        "dir" | "directory" | "folder" => "dir|directory|folder|目录|文件夹",
        "repo" | "repository" => "repo|repository|仓库",
        "branch" => "分支",
        "author" => "作者",
        "title" => "title|titled|标题",
        "channel" => "频道",
        "threshold" => "阈值",
        "limit" => "top|first",
        "people" | "person" | "persons" | "guests" | "adults" | "passengers" | "travelers" | "seats" => {
            "people|person|persons|guests|adults|passengers|travelers"
        }
        "quantity" | "qty" => "quantity|数量",
        "latitude" | "lat" => "latitude|lat|纬度",
        "longitude" | "lon" | "lng" => "longitude|long|lon|lng|经度",
        "password" => "密码",
        "age" => "years old|year old|-year-old|aged|岁",
        _ => "",
    }
}

/// Marks the tokens that a negation covers. A negator inside `opaque` tokens, such as quoted ones, is only text.
pub fn negated(text: &Text, opaque: &[bool]) -> Vec<bool> {
    const OF_CLAUSE: &str = "not|cannot|can't|couldn't|wasn't|haven't|hasn't|mustn't|leave out|don't|doesn't|didn't|isn't|aren't|won't|shouldn't|wouldn't|dont|never|neither|\
        nor|instead of|rather than|anything but|anywhere but|everything but|all but|other than|except|excluding|\
        exclude|avoid|avoiding|不要|不是|不用|不想|不需要|不包括|不包含|不含|不在|不喜欢|不选|不使用|不按|不能|除了|排除|而非|无需|别";
    const OF_PHRASE: &str = "no|non|without|skip|ignore|disable|没有|非|不";
    const HARMLESS: &str = "not more than|no more than|not less than|no less than|no later than|no earlier than|\
        not later than|not exceed|not exceeding|not only|not sure|don't forget|do not forget|don't know|do not know|\
        why not|no.|不超过|不少于|不低于|不高于|不能超过|不要超过|不同|不过|不仅|不错|不知道|不好意思|是不是|能不能|要不要|有没有|非常|\
        别忘|别的|别人|分别|类别|性别|级别|识别|特别|区别|个别";
    let mut negated = vec![false; text.len()];
    let (mut at, mut reach) = (0, 0usize);
    while at < text.len() {
        let in_prose = !opaque[at];
        if in_prose && let Some(end) = text.phrase(at, HARMLESS) {
            at = end;
        } else if in_prose && let Some((words, end)) = text.lookup(at, &[(OF_CLAUSE, usize::MAX), (OF_PHRASE, 3)]) {
            (at, reach) = (end, words);
        } else {
            if in_prose && (text.ends_clause(at) || text.phrase(at, "but|and use|instead|而是|以外|之外").is_some())
            {
                // "not red, green or blue" goes on past its commas.
                let in_list = text.word(at) == "," && (at + 2..at + 4).any(|at| listed("or|nor", text.word(at)));
                reach = if in_list { reach.saturating_add(2) * usize::from(reach > 0) } else { 0 };
            } else if reach > 0 && listed("or|、|或", text.word(at)) {
                reach = reach.max(3);
            } else if reach <= 3 && listed("in|on|at|for|from|to|with|and", text.word(at)) {
                reach = 0;
            }
            negated[at] = reach > 0;
            reach = reach.saturating_sub(usize::from(!text.is(at, Class::Mark)));
            at += 1;
        }
    }
    // "Cash is not an option" negates the words before it, back to the start of their clause.
    const TRAILING: &str = "is not an option|isn't an option|won't work|doesn't work|does not work|is out|is wrong|is no good|除外|不行|就算了";
    for at in
        (1..text.len()).filter(|&at| !opaque[at] && text.phrase(at, TRAILING).is_some_and(|end| text.ends_clause(end)))
    {
        for before in (at.saturating_sub(6)..at)
            .rev()
            .take_while(|&at| opaque[at] || !text.ends_clause(at) && !is_common(text.word(at)))
        {
            negated[before] = true;
        }
    }
    negated
}
