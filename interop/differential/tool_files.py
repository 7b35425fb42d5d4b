"""Commands that walk, compare, describe and change files."""

from tool_grammar import Rules

RULES: Rules = {
    "path": """
        words¦table¦cut¦empty¦run.sh¦dir¦dir¦other¦dir/sub¦dir/a.txt¦link¦dirlink¦dangling¦missing
        «dir/¦dir/.¦dirlink/¦words/¦dir/hollow¦dir/sub/up¦'dir/sp ace'¦"it's"¦''¦missing/x¦dir/sub/..¦./words¦dir//sub¦words/..»
    """,
    "target": "new¦new¦dir¦other¦«path»¦«new/¦dir/new¦new/er¦dir/hollow»",
    "mode": "«644¦700¦0¦1777¦00755¦8¦=600»¦«¦u¦g¦o¦a¦go»«-¦+¦=»«r¦w¦x¦rw¦X¦u¦¦t¦ug»«¦¦,o+w¦-r»",
    "find_test": r"""
        -«name¦iname» «'¦*.txt¦*a*¦.*¦sub¦[a-c]*¦?¦dir¦*/*¦\a*¦[!a]*»¦-type «f¦d¦l¦f,l¦x¦f,f»¦-«path¦ipath» «'*/sub*¦dir/*¦./dir¦*.TXT»
        «-empty¦-xtype «f¦l¦d»¦-true¦-false¦-size «¦+¦-»«0¦1¦20c¦1k¦1M¦x» ! -type d¦-perm «644¦-u+x¦/111¦-0¦/g=w¦+1»¦-newer «cut¦words¦link¦missing»¦-mtime «¦+¦-»«0¦1»¦-mmin +5¦-newermt 2020-06-01¦-executable¦-links 1»
        «-regex «'.*\.txt¦.*/[a-z]+¦.*\(a\|b\)\..*¦dir.?¦.*b\{1\}.*»¦-regextype posix-extended -«regex¦iregex» «'.*«extended».*¦.*(txt|csv)»»
        ! «find_test»¦\( «find_test» -o «find_test» \)¦«find_test» «-a¦-o¦» «find_test»
    """,
    "find_action": r"""
        ¦¦-print¦-print0¦-prune¦-prune -o -print¦-exec echo «{}¦x{}y¦{} {}» «\;¦+»¦-execdir echo {} \;¦-exec false {} «\;¦+»
        -printf «'«+%p ¦%f ¦%h ¦%P ¦%d ¦%y ¦%m ¦%M ¦%l ¦%H ¦%-9f|¦%.3p¦%5d¦%%¦%TY¦%T@¦%TT¦%#m¦\t¦\101¦\0¦\q¦\c¦%»\n¦%p\n»
    """,
    "find": """
        find «¦¦-L¦-H» «dir¦dir¦.¦dir other¦«path»¦«path»» «*-maxdepth «0¦1¦2¦+1»¦-mindepth «1¦2»¦-depth» «*find_test» «find_action» | tr '\\0 ' '\\n\\n' | sort; echo "${PIPESTATUS[0]}"
    """,
    "edited": "sed «'+2d;¦3s/^/ /;¦$d;¦s/a/A/;¦4G;¦1h;5g;¦s/ /  /;¦s/$/ /;¦7,9d;¦/^$/d;¦2s/$/\\r/;¦$p;»",
    "diff_flag": "-q¦-s¦-i¦-w¦-b¦-Z¦-B¦-a¦-N¦--strip-trailing-cr¦-u¦-u¦-U «n»¦«-y¦-y -W «30¦9¦0»¦--normal¦--suppress-common-lines¦--color=never»",
    "comparison": """
        diff «*diff_flag» «file» «file» | sed '/^[-+]* .dev.null/s/\\t.*//'; echo "${PIPESTATUS[0]}"
        f=«text»; «edited» $f | diff «*diff_flag» -L old -L new $f -
        diff «¦-r¦-r» «*diff_flag» «¦¦-x '*.txt'¦-x sub¦-L x» «dir other¦other dir/¦dir/a.txt other¦dir missing¦dir/sub other/sub¦dir dirlink»
        cmp «*-s¦-l¦-n «n»» «file» «file»
        diff «¦-u -L a -L b» <(printf '%s\\n' «*a b¦b¦c a¦a a¦''¦b c d» «*a¦b b¦c¦d a») <(printf '%s\\n' «*a b¦b¦c a¦a a¦''» «*a¦b b¦c¦d a»)
    """,
    "inspection": """
        ls «*-a¦-A¦-d¦-R¦-r¦-S¦-v¦-X¦-F¦-p¦-L¦-1¦-m¦-I '*a*'¦--group-directories-first¦--color=«never¦auto¦x»» «*path»
        ls -«gG¦go» «*-A¦-d¦-R¦-r¦-t¦-F¦-p¦-L¦-h¦-1¦--full-time¦--time-style=«long-iso¦+%Y¦iso»» «path» «¦«path»»
        stat «¦-L» «-c¦--printf» «'+%n ¦%s ¦%a ¦%A ¦%F ¦%N ¦%Y ¦%y ¦%f ¦%h ¦%-8n|¦%5s¦%04a¦%#a¦%+s¦%%¦\\n¦\\x41¦\\"¦%» «path» «¦«path»»
        du «*-a¦-s¦-c¦-h¦-k¦-m¦-b¦--apparent-size¦-d «0¦1»¦--exclude=«sub¦'*.txt'»» «path» «¦«path»» | sort
        realpath «*-e¦-m¦-s¦-P¦-z» --relative-to=«.¦dir¦dirlink/sub¦missing¦words» «path» «¦«path»»
        readlink «*-f¦-e¦-m¦-n¦-z» «path» | sed 's|.*/top||'; echo "${PIPESTATUS[0]}"
    """,
    "change": """
        cp «*-r¦-r¦-a¦-p¦-f¦-n¦-u¦-L¦-P¦-T¦--parents» «path» «¦¦«path»» «target»
        «cp¦mv¦ln¦ln -s» -v «words¦link¦"it's"¦dir/hollow» «target»
        mv «*-f¦-n¦-u¦-T» «path» «¦¦«path»» «target»
        ln «*-s¦-s¦-f¦-n¦-sr¦-T» «path» «target»
        rm «*-r¦-f¦-d¦-rf» «path» «¦«path»»¦rm -v «¦-d¦-f» «path»
        «mkdir «*-p¦-v¦-m «mode»»¦rmdir «*-p¦-v¦--ignore-fail-on-non-empty»¦unlink» «target»
        chmod «¦-R» «mode» «path»
        touch «*-c¦-m» «-d «'moment»¦-r «path»¦-t «202001020304¦202001020304.05¦2001020304¦202013010000»» «target»; find . -type f -printf '%p %TF %TT\\n' | sort
        truncate -s «¦+¦-»«0¦3¦1K¦1kB¦1b¦x» «target»
        install «*-D¦-m «mode»¦-d¦-c» «path» «target»
        split «*-l «n»¦-b «9¦50¦1k»¦-d¦-a «1¦3¦0»¦-«small»¦--additional-suffix=.x» «file» «¦part¦dir/»
        «tee «¦-a» «target» «¦-»¦sort -o «target»¦uniq - «target»¦dd of=«target» «*bs=3¦seek=1¦count=2¦conv=notrunc»¦xxd - «target»» < «crlf¦left¦tabs»
        sed «-i¦-i.bak¦-n -i¦-i --follow-symlinks¦-i'old_*'» «'sed_script» «file» «¦«file»»
        sed «¦-n¦-s» «'«selection»«w¦W¦s/a/b/w» out¦w out⏎w out» «text» «text»
        gawk «'{ print «>¦>>» «"out"¦"left"¦$1 ".x"¦"dir"¦""» }¦{ print > "out"; close("out"); getline x < "out"; print x }» «left¦cut¦empty»
        find «path» «*find_test» -delete
        gzip «*-k¦-f¦-9¦-n¦-q» «path»; echo $?; ls . dir; gunzip «*-f¦-q» *.gz dir/*.gz; rm -f *.gz */*.gz */*/*.gz
        tar c«¦z¦h»f t.tar «¦¦--exclude=«sub¦'*.txt'¦dir/sub»¦-C dir» «path» «¦«path»»; echo $?; «tar tf t.tar «¦¦dir/sub¦missing¦--wildcards '*.txt'» | sort¦mkdir o; tar xf t.tar -C o «¦--strip-components=1¦dir/sub¦--exclude=sub»¦tar xf t.tar -C other¦tar xOf t.tar words»; echo $?; rm t.tar
        «:¦cat «text»¦tar cf - words table | head -c «100¦512¦550¦1024¦1100¦2048¦2560»¦gzip < empty» | tar «t¦x¦tz»f - «¦-C other»
        f=«text»; «edited» $f | diff -«u¦U1¦U0» -L «a/$f¦$f¦"\\"a/$f\\""» -L «b/$f¦$f¦$f.new» $f - > p; «¦¦sed -i 1p $f;¦sed -i '$a z' $f;» patch «*-p1¦-p0¦-s¦-b¦--dry-run¦-R¦-N» «< p¦-i p¦$f p¦$f < p»
        diff -«ru¦ruN» «dir other¦other dir¦dir/sub missing» > p; patch «-p0¦-p1 -d dir¦-p1 -d other¦-R -p1 -d other» «¦-s» < p; echo $?; rm p
    """,
}
