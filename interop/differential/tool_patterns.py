"""Regular expressions, grep and sed."""

from tool_grammar import Rules

RULES: Rules = {
    "letter": r"""
        a¦a¦b¦p¦e¦.¦.¦«l¦r¦1¦,¦ ¦é¦F¦c»¦«bracket»¦«\w¦\W¦\s¦\S¦\.¦\*¦\[¦]¦-¦\t¦\n¦\-¦\x61»
    """,
    "bracket": r"""
        [«¦¦^»«+a¦b¦a-e¦0-9¦A-Z¦ ¦.¦[:«alpha¦digit¦space¦upper¦lower¦punct¦alnum¦print»:]»]
        «[]a]¦[^]a]¦[a-]¦[\n]¦[\.]¦[é]¦[z-a]¦[[.a.]]¦[a¦[:alpha:]¦[a-c-e]¦[*-.]¦[\]]»
    """,
    "anchor": r"^¦$¦^¦$¦\b¦\<¦\>¦\B",
    "basic_piece": r"""
        «letter»¦«letter»¦«letter»«¦*¦*¦\+¦\?¦\{2\}¦\{1,2\}¦\{,1\}¦\{1,\}»¦«letter»*
        \(«letter»«¦*¦«letter»¦\|«letter»«letter»»\)«¦¦*¦\?¦\+»
    """,
    "basic": r"""
        «+basic_piece»¦«+basic_piece»¦«anchor»«+basic_piece»¦«+basic_piece»«anchor»¦«+basic_piece»\|«+basic_piece»
        \(«letter»«¦*¦«letter»»\)«¦«letter»»\1
        «¦^¦$¦^$¦*a¦^*¦a**¦\(*a\)¦a\{1¦\(a¦a\)¦a^b¦a$b¦\{1\}¦a+¦a|b¦\(^a\)¦a\{2,1\}¦\(a\1\)¦\+a¦a\|¦\(\)¦a\{1\}\{2\}»
    """,
    "extended_piece": """
        «letter»¦«letter»¦«letter»«¦*¦+¦?¦{2}¦{1,2}¦{,1}¦{1,}»¦«letter»«¦*¦+»
        («letter»«¦+¦«letter»¦|«letter»«letter»»)«¦¦*¦?¦+¦{2}»
    """,
    "extended": r"""
        «+extended_piece»¦«+extended_piece»¦«anchor»«+extended_piece»¦«+extended_piece»«anchor»
        «+extended_piece»|«+extended_piece»¦(^|«letter»)«+extended_piece»(«letter»|$)
        «¦^¦$¦^$¦*a¦+a¦a**¦a+?¦(*a)¦a{1¦a{¦{¦(a¦a)¦()¦a|¦(|a)¦a{2,1}¦a{}¦^*¦a^b¦\(¦\{¦(.)\1¦{1}a»
    """,
    "perl": r"""
        «+«letter»¦«letter»«¦*¦+¦?¦*?¦+?¦{2}¦++»¦\d¦\d+¦\h¦(a|ap)¦(?:ab)+¦«(?=p)¦(?!p)¦(?<=a)¦(?<!a)¦\K¦\b¦^¦$¦(?i)¦\z¦\Z¦\A»»
        «a{,2}¦(.)\1¦\Qa.b\E¦(a¦a{¦\e¦\v¦\R¦\N¦\pL¦[\d,]¦[\w-.]¦\141¦\0¦(?<n>a)\k<n>¦a(?#c)b¦\y¦*a»
    """,
    "grep_flag": """
        -i¦-v¦-w¦-x¦-c¦-o¦-o¦-n¦-b¦«-l¦-L¦-q¦-s¦-H¦-h¦-Z¦-z¦-a¦-I¦--label=x¦--color=«never¦auto¦x»¦-E¦-F»
        «-m «n»¦-A «n»¦-B «small»¦-C «small»¦-«small»¦-A0¦--no-group-separator¦--group-separator=:»
    """,
    "grep": """
        grep «*grep_flag» -e «'basic» «input»
        grep «*grep_flag» -E -e «'extended» «input»
        grep «*grep_flag» «-P -e «'perl»¦-F -e «'+letter»¦-e a -e «'basic»¦-f «text»¦-Ff «text»¦''» «input»
        grep -o«¦i¦w¦b»E -e «'extended» «text»
        grep -«r¦R» «*-l¦-c¦-h¦-n¦-L¦--include='*.txt'¦--exclude='«a*¦sub/*¦*.csv»'¦--exclude-dir=«sub¦dir¦sub/¦.»» «a¦eng» «dir¦dir/¦dir//¦dirlink¦.¦¦dir other¦words¦dir/sub/b.csv» | sort
    """,
    "address": r"""
        «small»¦$¦/«a¦p¦^$¦b¦e»/¦«/«basic»/¦0~2¦2~3¦2~0¦\,a,¦/A/I¦/a/ I¦//¦0¦/^b/M»
    """,
    "selection": """
        ¦¦«address»¦«address»¦«address»!¦«address»,«address»«¦¦!»¦«address»,«¦+1¦+0¦~2¦~0¦2»¦0,/«a¦p»/
    """,
    "replacement": r"""
        «+X¦X¦&¦[&]¦¦\n¦\t¦\&¦\\¦\/¦\U&¦\u&¦\L¦\E¦\l¦é¦\x26¦\⏎¦\0¦\q¦\cA¦\d065»
    """,
    "sed_flags": "¦¦g¦g¦«2¦2g¦p¦gp¦I¦Mg¦ g¦gg¦0¦x¦w /dev/stdout⏎¦pp¦1 2»",
    "sed_action": r"""
        p¦d¦s/«basic»/«replacement»/«sed_flags»¦s/«a¦p¦.¦$¦^¦\n»/«replacement»/«sed_flags»
        «n¦N¦N¦$!N¦g¦G¦h¦H¦x¦P¦z¦=¦F¦l¦l 5¦l 1¦l 0¦q¦Q¦q5»
        «n¦N¦G¦h¦H¦x¦P¦=»
        «a¦i¦c»« text¦\⏎  two\⏎lines¦\text¦\  text¦ a\tb\\c¦ x;p¦\¦¦\⏎¦ }»⏎
        «y/abp/xyz/¦y/a\n/\n_/¦y/aa/xy/¦y,a\,,\\b,¦y/é/e/¦y/ab/x/¦y/\x61/b/¦y/\q/b/¦r «cut¦left¦missing¦empty»⏎¦«w¦W» /dev/stdout⏎»
        {«sed_command»«;¦⏎»«sed_command»«¦;¦ »}
        «b¦t¦T¦b end¦t end¦T end»«;¦⏎»«sed_command»«;¦⏎»:end
        «s|a\|p|X|¦s,[,],X,¦s.a\.b.X.¦sxa\xxXx¦s/[/]/X/¦s&a&\&&¦s1a1\11¦# note⏎¦}¦k¦:¦{p¦p p¦!p¦s/a/\1/¦snan\nn¦r⏎»
    """,
    "sed_command": "«selection»«¦¦ »«sed_action»",
    "sed_script": "«sed_command»¦«sed_command»«;¦⏎¦ ; »«sed_command»¦«sed_command»;«sed_command»;«sed_command»",
    "sed": r"""
        sed «*-n¦-n¦-s¦«-z¦-u¦-E»» «'sed_script» «input»
        sed «¦-n» -e «'sed_command» -e «'sed_command» «text» «¦«text»»
        sed «¦-n¦-z» «'«$!N¦N¦$!N;N»;«P¦p¦s/a/b/¦=¦l¦a x⏎»;«¦/b/»D» «text» «¦«text»»
        sed -E «'s/«extended»/«replacement»/«sed_flags»¦s/(«extended_piece»)(«extended_piece»)/<\1|\2>/«¦g»» «text»
    """,
}
