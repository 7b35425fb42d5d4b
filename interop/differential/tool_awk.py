"""awk programs, for which the reference is gawk."""

from tool_grammar import Rules

RULES: Rules = {
    "awk_number": "1¦0¦2¦3¦-1¦10¦0.5¦2.5¦«1e3¦1e-5¦010¦0x10¦1e18¦1e30¦123456789.5¦-2.7¦255¦.1¦1.¦2^53¦65»",
    "awk_text": r"""
        "a"¦""¦"abc"¦"10"¦" 1 "¦"a b c"¦«"1e2x"¦"a\tb"¦"é"¦"A.b"¦"0x1A"¦"+inf"¦"-nan"¦"inf"¦"\q\."¦"\101\x41"¦"\/"¦"."¦"a\\b"»
    """,
    "awk_place": "x¦x¦y¦$1¦$2¦$0¦a[«1¦$1¦x¦1,2¦0.1+1»]¦«$NF¦$(NF+2)¦$3¦NR»",
    "awk_regex": r"""
        /«a¦p+¦[0-9]+¦^.¦b*¦ ¦,¦$¦»/¦/«extended»/¦"«a¦[a-e]¦\\.¦.¦|¦a|b¦¦ ¦^»"
    """,
    "awk_template": r"""
        "X"¦"[&]"¦""¦"«+\\&¦\\\\¦&¦\\q¦\\1¦\\0¦x»"
    """,
    "awk_format": "%«¦¦¦-¦0¦+¦ ¦#»«¦¦5¦1»«¦¦.0¦.2¦.10»«d¦d¦s¦s¦f¦g¦e¦c¦x¦o¦i¦u¦X¦G¦«%¦ld¦z¦E¦F»»",
    "awk_value": """
        «awk_number»¦«awk_text»¦«awk_place»¦«awk_place»¦$«1¦2»¦«NR¦NF¦FNR¦FILENAME¦RSTART¦RLENGTH¦unset¦RT¦length¦SUBSEP¦ARGC»
    """,
    "awk_expression": """
        «awk_value»¦«awk_value»¦«awk_value»¦«awk_call»¦«awk_call»
        «awk_value» «-¦+¦*¦/¦%¦^¦¦» «awk_expression»
        («awk_expression» «<¦<=¦==¦!=¦>¦>=¦&&¦||» «awk_expression»)
        «(«awk_expression»)¦-«awk_value»¦!«awk_value»¦+«awk_value»¦(«awk_value» ? «awk_expression» : «awk_value»)¦(«awk_value» «~¦!~» «awk_regex»)¦(«awk_value» in a)¦«x¦y¦$2¦a[1]»«¦++¦--»¦++«x¦$1»¦(«x¦y» «=¦+=¦*=» «awk_value»)»
    """,
    "awk_call": """
        length(«awk_value»)¦substr(«awk_value», «awk_value»«¦, «awk_number»¦, «awk_value»»)¦index(«awk_value», «awk_text»)
        «int¦tolower¦toupper¦int¦sqrt¦exp¦log¦strtonum¦f»(«awk_expression»)¦sprintf("«awk_format»", «awk_expression»)
        split(«awk_value», a«¦, «awk_regex»») a[1] "|" a[2]¦match(«awk_value», «awk_regex») RLENGTH
        «sub¦gsub»(«awk_regex», «awk_template»«¦, x¦, $2»)¦gensub(«awk_regex», «awk_template», «"g"¦1¦2¦0»«¦, «awk_value» ""»)
        «split($0, a) length(a)¦«and¦or¦xor¦lshift¦rshift»(«awk_number», «awk_number»)¦strftime("«date_field»", «awk_number»)¦mktime("2020 «1¦14» 2 3 4 5")¦close("«left¦x»")¦system("exit 3")¦isarray(a)¦fflush(«¦"x"»)»
    """,
    "awk_statement": r"""
        print «awk_expression»¦print «awk_expression», «awk_expression»¦print «awk_expression»¦print
        printf "«awk_format»|«awk_format»\n", «awk_expression», «awk_value»
        «awk_place» «=¦=¦+=¦-=» «awk_expression»; print «¦x¦NF, $0»
        if («awk_expression») «print 1¦{ «awk_statement» }»«¦⏎else «awk_statement»¦⏎else⏎«awk_statement»»
        x = x ««awk_value» «awk_value»¦«awk_text» «awk_expression»»; x = x "-"; «¦print x¦print length(x)»
        «for (i = 1; i <= 3; i++) { if (i == 2) «break¦continue¦n++»; print $i }¦do n++; while (n < 3)¦while (j++ < 2) print j¦n = 0; for (k in a) n++; print n¦delete a«¦[1]»¦next¦nextfile¦exit «¦3¦x»¦{ «awk_statement» }»
        «FS¦OFS¦ORS¦RS¦SUBSEP» = «","¦":"¦""¦" "¦"[ ,]+"¦"\t"¦"ab"¦"|"»«¦; $1 = $1¦; $0 = $0»; print «¦$1, NF»
        «CONVFMT¦OFMT» = «"%.2f"¦"%.3g"»; x = 3.14159; print x, x ""
        print (getline«¦ x¦ $2»«¦ < "«left¦missing¦dir¦empty»"»), NR, NF, x, $0
        «"echo a b" | getline«¦ x»; print NR, NF, x¦print «awk_value» | "sort"¦print «awk_value» > "/dev/stdout"¦printf("%s %s\n", 1«¦, 2¦, 2, 3»)¦printf "%*d|%.*f\n", «awk_number» % 9, 1, «2¦-1», 2¦print(1)(2)¦print 1,⏎2¦g(a); print a[1]¦g(u); print length(u)»
        «n = split($0, a); «asort¦asorti»(a); print a[1], a[n]¦split($0, a); PROCINFO["sorted_in"] = "@«ind_num¦ind_str¦val_num¦val_str¦val_type»_«asc¦desc»"; for (k in a) print k, a[k]¦match($0, /(.)(p+|b)/, a); print a[1], a[2, "start"]¦print a; a[1]¦x[1] = 1¦a = 1¦NF = «0¦1¦5¦-1»; print¦NF--; print¦print $-1¦print $++i¦print -2^2, 2^3^2, !x + 1, 1 - -1¦print 1 == 1 == 1¦print length $1¦print 1 +¦break¦return¦nothing()¦FPAT = "[^,]«¦*¦+»"; $0 = $0; print NF, $2»
    """,
    "awk_pattern": """
        ¦¦¦NR == 2¦NR < 4¦/«a¦p¦^$»/¦«awk_expression»¦NR == 2, /«a¦e»/¦!/a/¦END¦BEGIN
    """,
    "awk_rule": "«awk_pattern» { «awk_statement»«¦¦; «awk_statement»¦⏎«awk_statement»» }",
    # A text may double with every record.
    "awk_limit": "++records > 7 { exit }",
    "awk_functions": "function f(v) { return v v } function g(t) { t[1] = 5 } «awk_limit»",
    "awk": r"""
        gawk «'«awk_functions» BEGIN { «awk_statement»; «awk_statement» }¦BEGIN { print «awk_expression» }»
        gawk «¦¦-F,¦-F'«\t¦ ¦[ ,]¦|¦.¦¦t¦a+¦\\|»'¦-v x=«1¦010¦'a\tb'¦' 2 '¦»¦-v RS=«¦,¦'a|b'»» «'«awk_functions» «awk_rule»¦«awk_functions» «awk_rule»⏎«awk_rule»» «text»
        gawk «'«awk_functions» «awk_rule»¦«awk_limit» «awk_expression»» «input» «¦x=5 left»
        gawk «'«awk_functions» «awk_rule»⏎«awk_rule»⏎«awk_rule»» «text»
        gawk «'{ printf "«awk_format» ", $1; print $1 + 0, -$1 }¦$1 «<¦==¦>» «awk_value»» «numbers¦extremes»
    """,
}
